"""Reading text as people save it, and writing it so that no reader sees half."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from .encoding import decode

Stamp = tuple[int, int, int]
T = TypeVar("T")

#: Matches, with no width, before a name that Windows takes for a device, even with a suffix.
DEVICE_NAME = re.compile(r"\A(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|\Z))", re.IGNORECASE)

_COPYFILE_ACL_AND_XATTR = 1 | 4
_PATIENCE_SECONDS = 3


def patiently(action: Callable[..., T], *arguments: object) -> T:
    """Windows refuses to replace a file while a reader has it open, and to read it meanwhile."""
    try:
        return action(*arguments)
    except PermissionError:
        if os.name != "nt":
            raise
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PermissionError),
        stop=tenacity.stop_after_delay(_PATIENCE_SECONDS),
        wait=tenacity.wait_random(0, 0.02),
        reraise=True,
    )(action, *arguments)


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with plain newlines. Raises ValueError."""
    with patiently(lambda: path.open("rb")) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise ValueError(f"it is larger than {limit:,} bytes")
        data = file.read(limit)
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(
    path: Path, data: bytes, mode: int = 0o666, prepare: Callable[[Path], None] | None = None
) -> None:
    """`prepare` is given the finished file just before it takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if prepare:
            prepare(partial)
        patiently(os.replace, partial, path)
    finally:
        partial.unlink(missing_ok=True)


def open_for_appending(name: str, flags: int) -> int:
    """A descriptor whose writes the system itself puts at the end. A new file is private."""
    if sys.platform == "win32":
        from . import windows

        return windows.open_for_appending(name, creates=bool(flags & os.O_CREAT))
    return os.open(name, flags | os.O_APPEND | os.O_NONBLOCK, 0o600)


def rewrite(
    path: Path, data: bytes, mode: int = 0o666, before_rename: Callable[[], None] = lambda: None
) -> None:
    """Atomically, in a file of the user's: a symbolic link to it and its attributes stay."""
    target = path.resolve()

    def prepare(partial: Path) -> None:
        copy_attributes(target, partial)
        before_rename()

    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(target.stat().st_mode)
    write_atomically(target, data, mode, prepare)


def copy_attributes(source: Path, copy: Path) -> None:
    """Copy the owner, permissions and extended attributes, as far as the file system has them."""
    import shutil

    with suppress(OSError):
        shutil.copystat(source, copy)
        os.utime(copy)  # The contents are new, and `copystat` gave them the old time.
        if sys.platform == "darwin":  # Python has no call there for attributes, such as tags.
            import ctypes

            ctypes.CDLL(None).copyfile(bytes(source), bytes(copy), None, _COPYFILE_ACL_AND_XATTR)
        if hasattr(os, "chown"):
            os.chown(copy, (status := source.stat()).st_uid, status.st_gid)


def stamp_of(status: os.stat_result) -> Stamp:
    """What differs once a file has changed, even if a sync tool puts its modification time back."""
    # A time after the year 2262 has more nanoseconds than an integer of SQLite holds.
    # On Windows `st_ctime` is the time of creation for some calls, and of change for others.
    changed = 0 if os.name == "nt" else status.st_ctime_ns
    return status.st_mtime_ns % 2**63, changed, status.st_size
