"""The kinds of sandbox. Each starts a worker, and gives a channel to it."""
