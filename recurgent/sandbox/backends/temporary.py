"""The workers' private temporary folders.

They lie in one folder that cannot be listed, under names that cannot be guessed, so that even a
worker whose grant covers the system's temporary folder does not find another's.
"""

from __future__ import annotations

import contextlib
import os
import stat

PREFIX = "recurgent-workers-"

_UNLISTABLE = 0o300


def make_root() -> str:
    """A folder for the folders of some workers, or "" on a machine with nowhere to write."""
    import tempfile

    try:
        root = os.path.realpath(tempfile.mkdtemp(prefix=PREFIX))
        os.chmod(root, _UNLISTABLE)
        if not is_intact(root):  # This file system keeps no modes.
            os.rmdir(root)
    except OSError:
        return ""
    return root if is_intact(root) else ""


def is_intact(root: str) -> bool:
    """Something may have cleaned the system's temporary folder, or put another in this place."""
    try:
        found = os.lstat(root)
    except OSError:
        return False
    if os.name != "posix":  # Windows has no modes, and the engine keeps its worker out.
        return True
    return (found.st_mode, found.st_uid) == (stat.S_IFDIR | _UNLISTABLE, os.geteuid())


def make(root: str) -> str:
    folder = os.path.join(root, os.urandom(16).hex())
    with contextlib.suppress(OSError):
        if root:
            os.mkdir(folder, 0o700)
            return folder
    return ""


def remove(path: str) -> None:
    """Unlike `shutil.rmtree`, this also removes folders that were made with no permissions."""
    with contextlib.suppress(OSError, RecursionError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.remove(path)
            return
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
