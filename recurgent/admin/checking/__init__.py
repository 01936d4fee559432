"""Finds out whether stored programs can run in production, for `check`, `build` and pytest."""
