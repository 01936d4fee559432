"""MCP prompts made from templates: those of map-think-do, and the user's own."""
