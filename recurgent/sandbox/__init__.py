"""Runs programs in locked-down processes.

The host uses `session`, `pool`, `launcher`, `policy` and `network`. Workers run `template`,
`guest`, `link`, `proxies`, `guard`, `relay` and `lockdown`, which need only the standard library.
Both sides share `channel`, `wire`, `classes`, `grants` and `handle`.
"""
