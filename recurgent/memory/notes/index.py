"""A project's index, kept in step with its files. It never writes to them."""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ...errors import UsageError
from ...notices import Progress, notice, notice_once
from ...storage.database import Database
from ...tools import context
from . import tables
from .folder import Folder, Stamp, stamp_of
from .projects import Project
from .tables import Item, Note

T = TypeVar("T")

#: No call is answered from a look at the folder that began longer ago than this.
STALE_SECONDS = 1.9
_POLL_SECONDS, _IDLE_SECONDS = 1, 120
# Other writers get a turn between batches, and an interrupted indexing resumes.
_BATCH = 500
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

# A fork waits for the watchers, so that the child inherits no lock that one of them holds.
_watching = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_watching.acquire,
        after_in_parent=_watching.release,
        after_in_child=_watching.release,
    )


def index_of(project: Project) -> Index:
    """Up to date. The first call waits for the indexing."""
    index = _index(project, os.getpid())
    index.freshen()
    return index


@functools.lru_cache(maxsize=64)
def _index(project: Project, _process: int) -> Index:
    return Index(project)


class Index:
    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, Folder(project.root)
        self._path = project.cache / "notes.db"
        self._database = Database(self._path, [tables.SCHEMA], derived=True)
        self._inode: int | None = None
        self._scanned_at = self._used_at = -float("inf")
        self._watcher: threading.Thread | None = None

    def freshen(self) -> None:
        self._used_at = time.monotonic()
        if self._inode != _inode(self._path):
            self._reopen()
        if time.monotonic() - self._scanned_at > STALE_SECONDS:
            self.sync()
        if not (self._watcher and self._watcher.is_alive()):
            self._watcher = threading.Thread(target=self._watch, name="notes", daemon=True)
            self._watcher.start()

    def ask(self, question: Callable[[Database], T]) -> T:
        """An index that turns out to be damaged is rebuilt, and asked again."""
        database = self._database
        try:
            return question(database)
        except (UsageError, sqlite3.DatabaseError) as error:
            cause = error if isinstance(error, sqlite3.DatabaseError) else error.__cause__
            if getattr(cause, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                raise
        with self.project.locked():
            if database is self._database:
                notice(f"{self._path} is damaged, and is being rebuilt")
                database.close()
                self._path.unlink(missing_ok=True)
                self._reopen()
            self._sync(self._database)
        return question(self._database)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        return self.ask(lambda database: database.query(sql, values))

    def notes(self, where: str, *values: Any) -> list[Note]:
        return [Note(*row) for row in self.query(f"SELECT * FROM notes WHERE {where}", values)]

    def items(self, where: str, *values: Any) -> list[Item]:
        return [Item(*row) for row in self.query(f"SELECT * FROM items WHERE {where}", values)]

    def sync(self) -> None:
        """Look at every file."""
        self.ask(self._sync)

    def refresh(self, paths: Iterable[str], moved_from: Sequence[str] = ()) -> None:
        """Look at these files alone. `moved_from` are their former paths."""
        paths = [*paths]
        self.ask(lambda database: self._refresh(database, paths, moved_from))

    def prepare_items(self) -> None:
        """Before a search among observations and relations."""

        def prepare(database: Database) -> None:
            [[waiting]] = database.query("SELECT count(*) FROM items WHERE NOT searchable")
            with Progress("indexing observations and relations", waiting) as progress:
                for done in range(0, waiting, _BATCH):
                    if done:
                        context.progress(done, waiting, "indexing observations and relations")
                    with database.writing() as connection:
                        progress.update(done + tables.make_searchable(connection, _BATCH))

        self.ask(prepare)

    def _reopen(self) -> None:
        with self.project.locked():
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                # Another connection may still be using the log of the deleted file.
                for ending in ("-wal", "-shm"):
                    Path(f"{self._path}{ending}").unlink(missing_ok=True)
            self._scanned_at = -float("inf")
            self._database = Database(self._path, [tables.SCHEMA], derived=True)
            with contextlib.suppress(UsageError):  # `ask` meets it again, and can mend it.
                self._database.query("SELECT 1")
            self._inode = _inode(self._path)

    def _sync(self, database: Database) -> None:
        started, found = time.monotonic(), self.folder.scan()
        known = {row[0]: row[1:] for row in database.query("SELECT * FROM files")}
        # What is gone comes first, so that its permalinks are free for what has moved.
        paths = [*known.keys() - found.keys()]
        paths += sorted(path for path, stamp in found.items() if known.get(path) != stamp)
        with Progress(f"indexing {self.project.name}", len(paths)) as progress:
            for done in range(0, len(paths), _BATCH):
                if len(paths) > _BATCH:
                    context.progress(done, len(paths), "indexing notes")
                self._refresh(database, paths[done : done + _BATCH], (), found)
                progress.update(min(done + _BATCH, len(paths)))
        if database is self._database:
            self._scanned_at = started

    def _refresh(
        self,
        database: Database,
        paths: Sequence[str],
        moved_from: Sequence[str],
        found: dict[str, Stamp] | None = None,
    ) -> None:
        # A power cut may cost the last changes, which the next look at the files makes good.
        database.query("PRAGMA synchronous = NORMAL")
        with self.project.locked(), database.writing() as connection:
            for old, new in zip(moved_from, paths, strict=False):
                tables.rename(connection, old, new)
            for path in paths:
                if found is not None and path not in found and self.folder.skips(path):
                    tables.remove(connection, path)
                else:
                    self._look_at(connection, path)

    def _look_at(self, connection: sqlite3.Connection, path: str) -> None:
        try:
            file = self.folder.read(path)
        except (OSError, UsageError) as error:
            notice_once(f"skipping {path}: {getattr(error, 'strerror', error)}")
            file = None
        known = connection.execute("SELECT * FROM files WHERE path = ?", (path,)).fetchone()
        if file is None:
            tables.remove(connection, path)
        elif not known or known[1:] != stamp_of(file.status):
            tables.put(connection, path, file)

    def _watch(self) -> None:
        """Keeps the look at the folder off the path of calls, for as long as calls come."""
        while time.monotonic() - self._used_at < _IDLE_SECONDS:
            time.sleep(_POLL_SECONDS)
            if self._inode != _inode(self._path) or not self.project.root.is_dir():
                return
            # The next call meets the same fault, and has somebody to tell.
            with _watching, contextlib.suppress(Exception):
                self.sync()


def _inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except OSError:
        return -1
