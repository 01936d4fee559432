"""A database of what can be computed again, which outlives being damaged or deleted in use.

Where its file cannot be written, it is kept in memory.
"""

from __future__ import annotations

import functools
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import UsageError
from ..notices import notice
from ..storage import unkept
from ..storage.database import MEMORY, Database
from ..storage.locks import locked

T = TypeVar("T")

# SQLite gives these the code of any mistake in SQL.
_MISSING_PART = re.compile("no such table|vtable constructor failed|invalid fts5 file format")


def using(path: Path, schema: str, work: Callable[[Database], T]) -> T:
    """`work` is done again, on an empty database, if this one turns out to be damaged or deleted.

    It is given the same object for as long as the file is the same.
    """
    file = _file(path, schema)
    database, inode = file.opened()
    try:
        return work(database)
    except (UsageError, sqlite3.DatabaseError) as error:
        cause = error if isinstance(error, sqlite3.DatabaseError) else error.__cause__
        if not isinstance(cause, sqlite3.DatabaseError):
            raise
        if _is_damage(cause):
            file.discard(database, inode)
        elif inode == _inode(path):
            raise
    return work(file.opened()[0])


class _File:
    """A derived database's file, which is opened again once it is deleted or replaced."""

    def __init__(self, path: Path, schema: str) -> None:
        self._path, self._schema = path, schema
        # The lock that openers hold, lest the log of a new file be taken for the old one's.
        self._lock = Path(f"{path}.lock")
        self._opened: tuple[Database, int | None] | None = None

    def opened(self) -> tuple[Database, int | None]:
        if opened := self._current():
            return opened
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with locked(self._lock):
                if not self._path.exists():
                    self._opened = None
                    for ending in ("-wal", "-shm"):
                        Path(f"{self._path}{ending}").unlink(missing_ok=True)
                    self._path.touch(0o600)
                fresh = Database(self._path, [self._schema], derived=True), _inode(self._path)
                self._opened = opened = self._current() or fresh
        except TimeoutError as error:
            raise UsageError(f"{self._path} cannot be opened: {error}.") from error
        except OSError as error:
            said = f"{self._path} cannot be written ({error.strerror}), so it is kept in memory"
            unkept.tell(self._path, said)
            self._opened = opened = Database(MEMORY, [self._schema], derived=True), None
        return opened

    def discard(self, database: Database, inode: int | None) -> None:
        with locked(self._lock):
            if self._current() == (database, inode):  # Or somebody else was first.
                notice(f"{self._path} is damaged, and is being rebuilt")
                self._opened = None
                database.close()
                self._path.unlink(missing_ok=True)

    def _current(self) -> tuple[Database, int | None] | None:
        opened, inode = self._opened, _inode(self._path)
        if opened and str(opened[0].path) == MEMORY:
            return opened
        return opened if opened and inode is not None and opened[1] == inode else None


_file = functools.lru_cache(maxsize=128)(_File)


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_unreadable = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return is_unreadable or bool(_MISSING_PART.match(str(error)))


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
