"""Of the `modes` group."""
