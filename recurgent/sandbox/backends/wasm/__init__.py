"""Workers that are CPython on WebAssembly. Each has a process of its own, called its engine."""
