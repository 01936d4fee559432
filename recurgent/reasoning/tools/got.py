"""Of the `got` group."""
