"""Reading text as people save it, and writing it so that no reader sees half."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

from .encoding import decode

Stamp = tuple[int, int, int]


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with plain newlines. Raises ValueError."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise ValueError(f"it is larger than {limit:,} bytes")
        data = file.read(limit)
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def rewrite(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Atomically, in a file of the user's: a link to it, its owner and its permissions stay."""
    target = path.resolve()
    try:
        old = target.stat()
    except FileNotFoundError:
        write_atomically(target, data, mode)
        return
    write_atomically(target, data, stat.S_IMODE(old.st_mode))
    with suppress(OSError):  # Not every file system has modes and owners.
        target.chmod(stat.S_IMODE(old.st_mode))  # Whatever the umask.
        if hasattr(os, "chown"):
            os.chown(target, old.st_uid, old.st_gid)


def stamp_of(status: os.stat_result) -> Stamp:
    """What differs once a file has changed, even if a sync tool puts its modification time back."""
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
