"""What the host and its workers both use. It needs only the standard library."""
