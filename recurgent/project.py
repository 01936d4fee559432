"""Finds the project that work belongs to. Editor hooks load this, so it imports very little."""

from __future__ import annotations

from pathlib import Path

#: In order of preference: a farther folder with an earlier marker wins over a nearer one.
MARKERS = ("recurgent.toml", ".git", "pyproject.toml")


def find_project(start: Path | None = None) -> Path | None:
    """The project around `start`, or around the working folder. None if there is none."""
    folder = (start or Path.cwd()).resolve()
    for marker in MARKERS:
        for candidate in (folder, *folder.parents):
            if (candidate / marker).exists():
                return candidate
    return None
