"""Makes the calls that a wasm worker asks of the operating system. The worker is not trusted.

WASI can grant only whole folders, and knows neither Windows' paths nor the local time zone.
"""

from __future__ import annotations

import contextlib
import errno
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...shared.grants import FILE_SIZE_LIMIT, OPEN_FILES_LIMIT, Grants
from ..granted_paths import within_folder
from .access import Access, refuse

_READ_LIMIT = 2**20
_DELETES = getattr(os, "O_TEMPORARY", 0)
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL | os.O_TRUNC | _DELETES
_ALWAYS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


class System:
    """One worker's files. It may call each method whose name starts with `do_`."""

    def __init__(self, told: dict[str, Any]) -> None:
        grants = Grants(*told["grants"])
        readable = [*grants.read, *told["package_paths"], *told["tables"]]
        self._access = Access(readable, grants.write, told["protected"], told["temporary"])
        self._open: set[int] = set()

    def answer(self, name: str, *arguments: Any) -> list[Any]:
        """The result as `[value]`, or the error as its class's name and its arguments."""
        action: Callable[..., Any] = getattr(self, f"do_{name}")
        try:
            return [action(*arguments)]
        except OSError as error:
            return [type(error).__name__, [error.errno, error.strerror]]
        except (ValueError, TypeError, OverflowError) as error:
            return [type(error).__name__, [str(error)]]

    def close_all(self) -> None:
        while self._open:
            with contextlib.suppress(OSError):
                os.close(self._open.pop())

    def do_open(self, path: str, flags: int, mode: int) -> int:
        if len(self._open) >= OPEN_FILES_LIMIT:
            refuse(errno.EMFILE)
        flags &= _WRITES
        if path == os.devnull:
            descriptor = os.open(path, os.O_RDWR)
        else:
            real = self._access.to_write(path) if flags else self._access.to_read(path)
            with within_folder(real) as (name, folder):
                descriptor = os.open(name, flags | _ALWAYS, mode & 0o777, dir_fd=folder)
        self._open.add(descriptor)
        return descriptor

    def do_close(self, descriptor: int) -> None:
        self._open.remove(self._own(descriptor))
        os.close(descriptor)

    def do_read(self, descriptor: int, size: int) -> bytes:
        return os.read(self._own(descriptor), min(size, _READ_LIMIT))

    def do_write(self, descriptor: int, data: bytes) -> int:
        # A file that is opened for appending is written at its end, wherever its position is.
        place = os.lseek(self._own(descriptor), 0, os.SEEK_CUR)
        if max(place, os.fstat(descriptor).st_size) + len(data) > FILE_SIZE_LIMIT:
            refuse(errno.EFBIG)
        return os.write(descriptor, data)

    def do_ftruncate(self, descriptor: int, size: int) -> None:
        if size > FILE_SIZE_LIMIT:
            refuse(errno.EFBIG)
        os.ftruncate(self._own(descriptor), size)

    def do_lseek(self, descriptor: int, offset: int, whence: int) -> int:
        return os.lseek(self._own(descriptor), offset, whence)

    def do_fsync(self, descriptor: int) -> None:
        os.fsync(self._own(descriptor))

    def do_stat(self, place: str | int, follows: bool) -> Any:
        if isinstance(place, int):
            found = os.fstat(self._own(place))
        else:
            found = os.stat(self._access.to_look_at(place), follow_symlinks=follows)
        return found.__reduce__()[1]

    def do_access(self, path: str, mode: int) -> bool:
        return os.access(self._access.to_look_at(path), mode)

    def do_readlink(self, path: str) -> str:
        return os.readlink(self._access.to_look_at(path))

    def do_realpath(self, path: str) -> str:
        return os.path.realpath(self._access.to_look_at(path))

    def do_scandir(self, path: str) -> list[tuple[str, bool, bool, bool]]:
        """Each name, with whether it is a folder, a file and a link."""
        with contextlib.ExitStack() as stack:
            name, folder = stack.enter_context(within_folder(self._access.to_read(path)))
            place: Any = name
            if folder is not None:
                place = os.open(name, os.O_DIRECTORY | _ALWAYS, dir_fd=folder)
                stack.callback(os.close, place)
            entries = stack.enter_context(os.scandir(place))
            return [(it.name, it.is_dir(), it.is_file(), it.is_symlink()) for it in entries]

    def do_mkdir(self, path: str, mode: int) -> None:
        if os.path.lexists(self._access.to_look_at(path)):  # `makedirs` needs no grant for these.
            refuse(errno.EEXIST)
        with self._entry(path) as (name, folder):
            os.mkdir(name, mode & 0o777, dir_fd=folder)

    def do_remove(self, path: str) -> None:
        with self._entry(path) as (name, folder):
            os.remove(name, dir_fd=folder)

    def do_rmdir(self, path: str) -> None:
        with self._entry(path) as (name, folder):
            os.rmdir(name, dir_fd=folder)

    def do_rename(self, source: str, target: str, replaces: bool) -> None:
        with self._entry(source) as (old, old_folder), self._entry(target) as (new, new_folder):
            rename = os.replace if replaces else os.rename
            rename(old, new, src_dir_fd=old_folder, dst_dir_fd=new_folder)

    def do_database(self, path: str) -> bytes:
        """All of a SQLite database at one moment, read under SQLite's own locks."""
        import sqlite3

        self.do_close(self.do_open(path, os.O_RDONLY, 0))
        real = self._access.to_read(path)
        if not os.path.getsize(real):
            return b""
        # A writable connection removes the logs that it had to make, but would apply another's.
        has_log = any(os.path.exists(real + ending) for ending in ("-wal", "-journal"))
        address = f"{Path(real).as_uri()}?mode={'ro' if has_log else 'rw'}"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
                connection.execute("PRAGMA schema_version")
                return connection.serialize()
        except sqlite3.Error as error:
            raise ValueError(error) from None

    def do_zone(self, moment: int) -> tuple[int, str, int]:
        """The local offset in seconds at that moment, its name, and whether it is summer time."""
        local = time.localtime(moment)
        return local.tm_gmtoff, local.tm_zone, local.tm_isdst

    def do_facts(self) -> dict[str, Any]:
        zone = {name: getattr(time, name) for name in ("timezone", "altzone", "daylight", "tzname")}
        return {"pid": os.getpid(), "zone": zone}

    def _own(self, descriptor: int) -> int:
        if descriptor not in self._open:
            refuse(errno.EBADF)
        return descriptor

    def _entry(self, path: str) -> contextlib.AbstractContextManager[tuple[str, int | None]]:
        return within_folder(self._access.to_make_or_remove(path))
