"""Of the `synthesis` group."""
