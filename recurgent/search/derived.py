"""A database of what can be computed again, which outlives being damaged or deleted in use."""

from __future__ import annotations

import functools
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import UsageError
from ..notices import notice
from ..storage.database import Database
from ..storage.files import locked

T = TypeVar("T")


def using(path: Path, schema: str, work: Callable[[Database], T]) -> T:
    """`work` is done again, on an empty database, if this one turns out to be damaged."""
    if not path.exists():
        _forget(path)
    try:
        return work(_database(path, schema))
    except UsageError as error:
        code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
    notice(f"{path} is damaged, and is being rebuilt")
    _database(path, schema).close()
    path.unlink(missing_ok=True)
    _forget(path)
    return work(_database(path, schema))


def _forget(path: Path) -> None:
    _opened(path).clear()
    # Under the lock that openers hold, lest the log of a new file be taken for the old one's.
    with locked(Path(f"{path}.lock")):
        if not path.exists():
            for ending in ("-wal", "-shm"):
                Path(f"{path}{ending}").unlink(missing_ok=True)


def _database(path: Path, schema: str) -> Database:
    return _opened(path).setdefault(schema, Database(path, [schema], derived=True))


@functools.lru_cache(maxsize=32)
def _opened(_path: Path) -> dict[str, Database]:
    return {}
