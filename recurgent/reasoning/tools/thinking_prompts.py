"""Of the `map-think-do` group."""
