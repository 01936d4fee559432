"""Faults, on purpose: `make stress`, or `SCALE=0.1 make stress` for a tenth of the work."""
