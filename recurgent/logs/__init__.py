"""Reads the call log: its entries, their trees, statistics, and a web page."""
