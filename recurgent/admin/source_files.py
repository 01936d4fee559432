"""Tells a project's own Python files from those of its environments and its stores."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

_FOREIGN = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages"})


def python_files(folder: Path) -> Iterator[Path]:
    """The project's own Python files in and below a folder, in order."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_foreign(Path(parent, name)))
        files = (Path(parent, name) for name in sorted(names) if name.endswith(".py"))
        yield from (file for file in files if not is_program(file))


def is_foreign(folder: Path) -> bool:
    """Whether a folder is hidden, or holds installed packages."""
    is_environment = any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name in _FOREIGN or folder.name.startswith(".")


def is_program(file: Path) -> bool:
    """Whether a file is a stored program, which may run only in the sandbox."""
    record = file.with_name(f"{file.name.partition('.')[0]}.json")
    # The record is not parsed, because a damaged one marks a program too.
    return record.is_file() and all(key in record.read_bytes() for key in (b'"format"', b'"role"'))
