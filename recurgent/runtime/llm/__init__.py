"""Requests to a model: their budgets, and the questions that it answers directly."""
