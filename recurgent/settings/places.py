"""Where the log, the programs and the replies are kept when no setting says."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

import platformdirs

from ..project import find_project, home

_PROJECT_STORES = "project-programs"


def default_log_path() -> Path:
    """Where calls are logged when the `log` setting is not given."""
    return home(platformdirs.user_state_path) / "recurgent.jsonl"


def default_store_path() -> Path:
    """The default store of the project around the working folder."""
    return store_of(find_project())


def default_cache_path() -> Path:
    """Where replies are kept under `cache=True`."""
    return home(platformdirs.user_cache_path) / "replies"


def store_of(project: Path | None) -> Path:
    """A project's default store. Work outside any project shares one."""
    data = home(platformdirs.user_data_path)
    return data / _PROJECT_STORES / short_name(project) if project else data / "programs"


def short_name(project: Path) -> str:
    """A file name that no other project has, and that a person can still recognise."""
    return f"{project.name[:40]}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:12]}"


def store_before_projects(store: Path) -> Path | None:
    """For a project's default store, the one that all projects shared in Recurgent 0.1."""
    data = home(platformdirs.user_data_path)
    return data / "programs" if store.parent == data / _PROJECT_STORES else None
