"""Reasoning: engines compute what has a right answer, and judges read what is prose."""
