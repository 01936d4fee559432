"""The calls on Windows that Python's `os` does not offer."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

# ruff: noqa: E402
import _winapi
import ctypes
import msvcrt

_FILE_APPEND_DATA, _SHARE_ALL, _OPEN_ALWAYS, _DRIVE_REMOTE = 4, 7, 4, 4


def open_for_reading(name: str) -> int:
    """A descriptor that does not keep others from renaming the file."""
    return _open(name, _winapi.GENERIC_READ, _winapi.OPEN_EXISTING)


def open_for_appending(name: str, creates: bool) -> int:
    """With O_APPEND, a write is a seek and then a write, so two can overwrite each other.

    The system itself appends through a handle that has no other right to write.
    """
    creation = _OPEN_ALWAYS if creates else _winapi.OPEN_EXISTING
    return _open(name, _winapi.GENERIC_READ | _FILE_APPEND_DATA, creation)


def is_remote(drive: str) -> bool:
    return bool(ctypes.windll.kernel32.GetDriveTypeW(drive) == _DRIVE_REMOTE)


def _open(name: str, access: int, creation: int) -> int:
    return msvcrt.open_osfhandle(_winapi.CreateFile(name, access, _SHARE_ALL, 0, creation, 0, 0), 0)
