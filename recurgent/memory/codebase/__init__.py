"""What is remembered of one codebase: its code, episodes, skills, facts, lessons and rules."""

# Editor hooks import this package on every edit, so nothing is imported here.
