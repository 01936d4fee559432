"""All that runs inside a worker. It needs only the standard library."""
