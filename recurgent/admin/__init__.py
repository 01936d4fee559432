"""The store and the set-up as people see them."""
