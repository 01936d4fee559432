"""What outlasts a process: notes and conversations."""
