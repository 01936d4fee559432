"""Business rules: fetched on command, kept as Markdown for review, and recalled offline."""
