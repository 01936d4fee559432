"""Of the `thoughts` group."""
