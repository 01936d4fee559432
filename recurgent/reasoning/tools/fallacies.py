"""Of the `critique` group."""
