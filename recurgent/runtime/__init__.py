"""`Agent` and the path of one call. Start at `dispatch`."""
