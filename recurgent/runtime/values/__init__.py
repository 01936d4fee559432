"""The host's end of the values that cross the sandbox, and of the changes made to them."""
