"""Tells what is not kept. A home that cannot be written is one cause, and gets one notice."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

from ..notices import notice_once
from ..project import NO_HOME, home

_KINDS = (platformdirs.user_data_path, platformdirs.user_state_path, platformdirs.user_cache_path)


def tell(path: Path | str, message: str) -> None:
    """`message` says what is lost because `path` cannot be used."""
    folders = [*map(home, _KINDS)]
    if any(map(Path(path).is_relative_to, folders)) and not any(map(is_writable, folders)):
        cause = f"{folders[0]} cannot be written"
        message = (
            f"{'there is no home folder' if folders[0] == NO_HOME else cause}, so calls are not "
            "logged, and new programs and search indexes last only as long as this process. "
            "To keep them, set RECURGENT_HOME to a folder that can be written"
        )
    notice_once(message)


def is_writable(path: Path) -> bool:
    """Whether this file or folder can be written, or made."""
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    return os.access(nearest, os.W_OK) and (nearest == path or os.path.isdir(nearest))
