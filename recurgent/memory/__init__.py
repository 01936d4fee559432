"""What outlasts a process: notes, conversations and a codebase's memory."""
