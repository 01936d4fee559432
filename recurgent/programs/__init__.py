"""A program, its checks, versions and examples, and the store that keeps them."""
