"""Runs programs in workers. The modules directly here are the host's side; start at `session`."""
