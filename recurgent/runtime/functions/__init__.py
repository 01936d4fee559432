"""The functions that users call beside `Agent`: the decorators, `aio`, and operations on agents."""
