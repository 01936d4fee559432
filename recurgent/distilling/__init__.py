"""Learns a local classifier from a judge's answers, and uses it where it is sure enough."""
