"""The thought store: thoughts, their branches and checkpoints. It needs no model."""
