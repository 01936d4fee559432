"""Makes CPython on WebAssembly behave as a locked-down process does. Start at `main`.

These modules can be imported only there. They change the standard library while the component is
built, so that every worker starts with that done.
"""
