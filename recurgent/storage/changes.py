"""Changing a file that editors, scripts and sync clients write too, none of which take a lock."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .files import open_for_appending, rewrite

T = TypeVar("T")

# An addition up to this size is one short system call. A kill could cut a larger one in two.
_APPEND_LIMIT = 2**16
_RETRY_SECONDS = 10
# A file that changed this recently may be open in a program that is just about to add to it.
_RECENT_SECONDS, _LATE_WRITE_SECONDS = 1, 0.02


class ChangedError(OSError):
    """Another program changed or removed the file after it was read."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "Another program has just changed it; try again", str(path))


def retrying(attempt: Callable[[], T]) -> T:
    """Repeat `attempt`, which reads a file and changes it, until no other program came between."""
    from tenacity import Retrying, retry_if_exception_type, stop_after_delay

    changed = retry_if_exception_type(ChangedError)
    return Retrying(retry=changed, stop=stop_after_delay(_RETRY_SECONDS), reraise=True)(attempt)


def change(path: Path, old: bytes, new: bytes) -> None:
    """Put `new` in a file that holds `old`, or raise ChangedError.

    The change is atomic unless the file has a second hard link, which a rename would detach.
    """
    try:
        if new.startswith(old) and len(new) - len(old) <= _APPEND_LIMIT:
            _expect(path, old)
            _append(path, new[len(old) :])
        elif path.stat().st_nlink > 1:
            _overwrite(path, old, new)
        elif os.name == "nt":  # Windows refuses the rename while any program has the file open.
            rewrite(path, new, before_rename=lambda: _expect(path, old))
        else:
            _replace(path, old, new)
    except FileNotFoundError:
        raise ChangedError(path) from None


def _expect(path: Path, old: bytes) -> None:
    if path.read_bytes() != old:
        raise ChangedError(path)


def _append(path: Path, data: bytes) -> None:
    """The system orders appends itself, so this loses nothing that another program appends."""
    with open(open_for_appending(str(path), os.O_WRONLY), "ab", buffering=0) as file:
        if (written := file.write(data)) < len(data):
            os.truncate(path, file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        os.fsync(file.fileno())


def _overwrite(path: Path, old: bytes, new: bytes) -> None:
    _expect(path, old)
    _append(path, new[len(old) :])  # A full disk fails here, before any old byte is gone.
    with open(path, "r+b") as file:
        file.write(new[: len(old)])
        if len(new) < len(old):
            file.truncate()
        file.flush()
        os.fsync(file.fileno())


def _replace(path: Path, old: bytes, new: bytes) -> None:
    """A program that opened the file just before the rename writes to the former one."""
    with open(path, "rb") as former:
        rewrite(path, new, before_rename=lambda: _expect(path, old))
        if time.time() - os.fstat(former.fileno()).st_mtime < _RECENT_SECONDS:
            time.sleep(_LATE_WRITE_SECONDS)
        late = former.read()
    if not late.startswith(old):
        rewrite(path, late)
        raise ChangedError(path)
    if late != old:
        _append(path, late[len(old) :])
