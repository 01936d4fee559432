"""Has SQLite open and remove its files through Python, where the grants can be applied.

SQLite keeps a journal beside a database, and makes and removes it as it goes. The kernel cannot
grant a name that does not exist, so a helper outside the lock-down does that part.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import gc
import os
import weakref
from collections.abc import Callable
from typing import Any

from ..shared.grants import Grants, database_of, denied, is_under
from .refusals import Refusal, is_by_a_library

#: Opens a journal with the given flags, or with None removes it. Gives a descriptor, or 0.
Journals = Callable[[str, int | None], int]

# Only the garbage collector closes a dropped connection, and a worker has few files to spare.
_COLLECT_AT = 32


class Databases:
    """The SQLite files and connections of a worker's current run."""

    def __init__(self, grants: Grants, journals: Journals | None, private: list[str]) -> None:
        self._grants, self._journals, self._private = grants, journals, private
        #: By the name of a SQLite error, the missing grant that would explain it.
        self.denials: dict[str, Exception] = {}
        #: A reader's SQLite does not remove the write-ahead logs that it had to make.
        self._logs_read: set[str] = set()
        self._connections: weakref.WeakSet[Any] = weakref.WeakSet()
        self._callbacks: list[Any] = []
        self._may_be_open = False

    def adapt(self, sqlite3: Any) -> None:
        self._replace_system_calls(sqlite3)
        connect = sqlite3.connect
        # The subclass can be referred to weakly, which `sqlite3.Connection` itself cannot.
        kind = type("Connection", (sqlite3.Connection,), {"__module__": "sqlite3"})

        @functools.wraps(connect)
        def connect_for_this_run(*args: Any, **options: Any) -> Any:
            if len(self._connections) % _COLLECT_AT == _COLLECT_AT - 1:
                gc.collect()
            connection = connect(*args, **({"factory": kind} if len(args) < 6 else {}) | options)
            if is_by_a_library():
                self._may_be_open = True
            else:
                self._connections.add(connection)
            return connection

        sqlite3.connect = connect_for_this_run

    def close_connections(self) -> bool:
        """Close those that the program has left open, and tell whether it had any."""
        connections = [*self._connections] if self._connections else []
        for connection in connections:
            try:
                connection.close()
            except Exception:  # It belongs to another thread.
                self._may_be_open = True
            self._connections.discard(connection)
        return bool(connections)

    def end_run(self) -> None:
        """An open connection would keep its locks while the worker is idle."""
        if not self._callbacks:
            return
        self.close_connections()
        if self._may_be_open:
            self._may_be_open = False
            gc.collect()
        self.denials.clear()
        while self._logs_read:
            with contextlib.suppress(OSError):
                self._remove(self._logs_read.pop())

    def _open(self, path: str, flags: int, mode: int) -> int:
        if os.path.isdir(path) and not is_under(path, self._grants.write):
            raise PermissionError(errno.EACCES, "SQLite does without syncing the folder")
        if self._is_for_the_helper(path):
            assert self._journals
            if path.endswith("-wal") and not is_under(path[:-4], self._grants.write):
                self._logs_read.add(path)
            return self._journals(path, flags)
        may_write = is_under(os.path.realpath(path), [*self._grants.write, *self._private])
        is_readable = is_under(path, self._grants.read)
        if flags & os.O_RDWR and not may_write and (is_readable or os.path.exists(path)):
            self.denials["SQLITE_READONLY"] = denied(f"write {path}", "write", path)
            raise PermissionError(errno.EACCES, "SQLite next tries to open it for reading")
        try:
            return os.open(path, flags, mode)
        except Refusal as refusal:
            self.denials["SQLITE_CANTOPEN"] = refusal.denial
            raise

    def _remove(self, path: str) -> int:
        if self._is_for_the_helper(path):
            assert self._journals
            return self._journals(path, None)
        os.remove(path)
        return 0

    def _is_for_the_helper(self, path: str) -> bool:
        database, grants = database_of(path), self._grants
        is_granted = database and is_under(database, grants.read + grants.write)
        return bool(self._journals and is_granted and not is_under(path, grants.write))

    def _replace_system_calls(self, sqlite3: Any) -> None:
        """Call `xSetSystemCall` of SQLite's file layer, a `struct sqlite3_vfs`."""
        import ctypes
        from ctypes import c_char_p, c_int, c_void_p

        def with_errno(action: Callable[..., int], path: bytes, *rest: int) -> int:
            # SQLite may hold a lock here that it would need again to close a collected connection.
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return action(os.fsdecode(path), *rest)
            except Exception as error:
                ctypes.set_errno(getattr(error, "errno", None) or errno.EIO)
                return -1
            finally:
                if was_collecting:
                    gc.enable()

        # Many builds of Python hide SQLite's symbols. But a connection object starts with its
        # `sqlite3 *`, and that starts with its file layer, which all connections share.
        with contextlib.closing(sqlite3.connect(":memory:")) as connection:
            handle = c_void_p.from_address(id(connection) + object.__basicsize__).value
            layer = c_void_p.from_address(handle or 0).value or 0
        # Three ints, padded, and sixteen pointers come first. Both supported processors are 64-bit.
        setter = c_void_p.from_address(layer + 16 + 16 * 8).value
        replace = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p)(setter or 0)
        calls: Any = (b"open", self._open, [c_int, c_int]), (b"unlink", self._remove, [])
        for name, action, rest in calls:
            kind = ctypes.CFUNCTYPE(c_int, c_char_p, *rest, use_errno=True)
            self._callbacks.append(kind(functools.partial(with_errno, action)))
            replace(layer, name, self._callbacks[-1])
