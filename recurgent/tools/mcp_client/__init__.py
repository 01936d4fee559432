"""The client through which agents use other MCP servers."""
