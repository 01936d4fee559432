"""The loop in which a model calls tools until it can answer."""
