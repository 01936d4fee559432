"""Of the `workflows` group."""
