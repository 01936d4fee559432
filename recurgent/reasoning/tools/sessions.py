"""Of the `experience` group."""
