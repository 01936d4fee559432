"""Exact solvers. Each is pure: no model, no storage. Bad input is a UsageError."""
