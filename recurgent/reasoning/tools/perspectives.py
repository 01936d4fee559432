"""Of the `planning` group."""
