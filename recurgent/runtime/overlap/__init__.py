"""What calls need because others are open at the same time."""
