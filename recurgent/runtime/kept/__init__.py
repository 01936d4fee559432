"""Agents that last between processes: those with `keep`, and those of `create-agent`."""
