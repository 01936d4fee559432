"""The Model Context Protocol: a server of the tools, and a client of other servers."""
