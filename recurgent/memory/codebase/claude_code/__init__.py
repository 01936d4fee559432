"""A codebase's memory within Claude Code: the hooks, and the plugin's files that call them."""

# Editor hooks import this package on every edit, so nothing is imported here.
