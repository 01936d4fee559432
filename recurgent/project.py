"""Finds the project that work belongs to. Editor hooks load this, so it imports very little."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from pathlib import Path

SETTINGS_FILE = "recurgent.toml"
#: In order of preference: a farther folder with an earlier marker wins over a nearer one.
MARKERS = (SETTINGS_FILE, ".git", "pyproject.toml")
#: Stands for the folder of a user who has none. Nothing can be made in it, and errors show it.
NO_HOME = Path(os.devnull, "no home folder, so set RECURGENT_HOME")


def find_project(start: str | Path | None = None) -> Path | None:
    """The project around `start`, or around the working folder. None if there is none."""
    folders = [os.path.realpath(start) if start else working_folder()]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    for marker in MARKERS:
        for folder in folders:
            if is_marked(folder, marker):
                return Path(folder)
    return None


def working_folder() -> str:
    """The working folder. If it has been deleted, Linux still tells where it was."""
    try:
        return os.getcwd()
    except OSError:
        return os.path.realpath("/proc/self/cwd").removesuffix(" (deleted)")


def is_marked(folder: str | Path, marker: str) -> bool:
    """Whether the folder holds this marker, and the marker speaks for a project."""
    path = os.path.join(folder, marker)
    try:
        status, around = os.lstat(path), os.stat(folder)
    except OSError:
        return False
    if marker != ".git" and stat.S_ISDIR(status.st_mode):
        return False
    is_shared = os.name == "posix" and around.st_mode & stat.S_IWOTH
    if is_shared and status.st_uid not in (os.geteuid(), around.st_uid):
        from .notices import notice_once

        notice_once(f"{path} is passed over: another user left it in a folder that all may write")
        return False
    return marker != SETTINGS_FILE or os.path.realpath(own_settings_file().parent) != str(folder)


def own_settings_file() -> Path:
    """The user's own file of settings, which holds in every project and marks none."""
    import platformdirs

    return home(platformdirs.user_config_path) / SETTINGS_FILE


def home(default: Callable[[str], Path]) -> Path:
    """`RECURGENT_HOME` where it is set, and otherwise the platform's folder."""
    chosen = os.environ.get("RECURGENT_HOME")
    try:
        folder = (
            Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else default("recurgent")
        )
    except (RuntimeError, FileNotFoundError):
        return NO_HOME
    return folder if folder.is_absolute() else NO_HOME
