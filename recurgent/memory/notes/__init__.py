"""A folder of Markdown files as a knowledge graph."""
