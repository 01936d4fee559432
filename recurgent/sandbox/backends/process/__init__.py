"""Workers that are forked from a clean template process, and locked down by the kernel."""
