"""Gets programs from a model: the prompts, the replies, and the checks that an attempt must pass."""
