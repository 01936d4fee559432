"""Agents and the path of a call. `dispatch` is the place to start reading."""
