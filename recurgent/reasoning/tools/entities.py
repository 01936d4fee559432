"""Of the `entities` group."""
