"""The engines as tools, one group to a module."""
