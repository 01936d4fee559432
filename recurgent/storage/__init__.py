"""Atomic writes, locks, text decoding and redaction: one of each."""
