"""Many items through one program: `recurgent.map`."""
