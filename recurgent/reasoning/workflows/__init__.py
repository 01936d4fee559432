"""Tool calls wired together as data, and the one engine that runs them."""
