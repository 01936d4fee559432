"""Which folders a memory is about, and which of them a tool may index."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from ...project import working_folder
from .root import NAMES, Root


def projects(root: Root) -> list[Path]:
    """The folders that the memory may be about: its own project's, and the working directory."""
    own = root.path.name in NAMES and root.path.parent != _home()
    here = Path(working_folder())
    return [root.path.parent, here] if own else [here]


def default_folder(root: Root) -> Path | None:
    """What a recall indexes if nothing has been. The memory at home is about no one project."""
    folder = projects(root)[0]
    is_global = root.path.name in NAMES and root.path.parent == _home()
    return None if is_global or not is_in_project(root, folder) else folder


def is_in_project(root: Root, path: Path) -> bool:
    """A server may be started in the home folder, but that is not a project to index as a whole."""
    is_wide = _home().is_relative_to(path) or path == Path(tempfile.gettempdir()).resolve()
    return not is_wide and any(map(path.is_relative_to, projects(root)))


def may_index(root: Root, path: Path) -> bool:
    from ...tools import context

    return is_in_project(root, path) or context.may_read(str(path))


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))
