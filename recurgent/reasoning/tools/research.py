"""Of the `evidence` group."""
