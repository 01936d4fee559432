"""The `thoth` group, gathered from the modules that define it."""
