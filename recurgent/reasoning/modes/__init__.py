"""Ways of searching for an answer. Each is an agent that delegates to a few kinds of judge."""
