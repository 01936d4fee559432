"""A project's index, kept in step with its files. It never writes to them."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ... import threads
from ...errors import UsageError
from ...notices import notice_once
from ...search import derived
from ...storage.database import Database
from ...storage.files import Stamp, stamp_of
from ...tools import context
from . import names, permalinks, tables
from .folder import Folder, Scan
from .projects import Project
from .tables import Item, Note

T = TypeVar("T")

#: No call is answered from a look at the folder that began longer ago than this.
STALE_SECONDS = 1.9
_POLL_SECONDS, _IDLE_SECONDS = 1, 120
# Other writers get a turn between batches, and an interrupted indexing resumes.
_BATCH = 500
# A call is taken to last this long. The watcher stands back meanwhile, a pause at a time, but only
# for so much of its look that this still ends before the last one is stale.
_CALL_SECONDS, _PAUSE_SECONDS, _PATIENCE_SECONDS = 0.05, 0.005, 0.5

# A fork waits for the watchers, so that the child inherits no lock that one of them holds.
_watching = threading.Condition()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_watching.acquire,
        after_in_parent=_watching.release,
        after_in_child=_watching.release,
    )


def index_of(project: Project) -> Index:
    """The project's index, brought up to date. The first call waits for the indexing."""
    index = _index(project, os.getpid())
    index.freshen()
    return index


@functools.lru_cache(maxsize=64)
def _index(project: Project, _process: int) -> Index:
    return Index(project)


class Index:
    """The SQLite index of one project, and the thread that watches the project's folder."""

    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, Folder(project.root)
        self._path = project.cache / "notes.db"
        # The database that was last brought into step. Any other is new, and may be empty.
        self._filled: Database | None = None
        self._scanned_at = self._used_at = -float("inf")
        self._watcher: threading.Thread | None = None

    def freshen(self) -> None:
        self._used_at = time.monotonic()
        if time.monotonic() - self._scanned_at > STALE_SECONDS:
            self.sync()
        if not (self._watcher and self._watcher.is_alive()):
            self._watcher = contextvars.Context().run(threads.start, self._watch)

    def ask(self, question: Callable[[Database], T]) -> T:
        """An index that turns out to be damaged is rebuilt, and asked again."""

        def answer(database: Database) -> T:
            if database is not self._filled:
                self._sync(database, self.folder.scan())
            return question(database)

        return self._using(answer)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        return self.ask(lambda database: database.query(sql, values))

    def notes(self, where: str, *values: Any) -> list[Note]:
        return [Note(*row) for row in self.query(f"SELECT * FROM notes WHERE {where}", values)]

    def items(self, where: str, *values: Any) -> list[Item]:
        return [Item(*row) for row in self.query(f"SELECT * FROM items WHERE {where}", values)]

    def named(self, name: str) -> list[Note]:
        """The notes that `name` may mean, and a few more."""
        return self.notes("id IN (SELECT note FROM names WHERE key = ?)", names.key(name))

    def sync(self) -> Scan:
        """Look at every file."""
        scan = self.folder.scan()
        self._using(lambda database: self._sync(database, scan))
        return scan

    def refresh(self, paths: Iterable[str], moved_from: Sequence[str] = ()) -> None:
        """Look at these files alone. `moved_from` are their former paths."""
        paths = [*paths]
        self.ask(lambda database: self._refresh(database, paths, moved_from))

    def prepare_items(self) -> None:
        """Index the words of observations and relations, which a search among them needs."""

        def prepare(database: Database) -> None:
            [[waiting]] = database.query("SELECT count(*) FROM items WHERE NOT searchable")
            with context.tracking("indexing observations and relations", waiting) as progress:
                for done in range(0, waiting, _BATCH):
                    progress(done)
                    with database.writing() as connection:
                        tables.make_searchable(connection, _BATCH)

        self.ask(prepare)

    def _using(self, work: Callable[[Database], T]) -> T:
        return derived.using(self._path, tables.SCHEMA, work)

    def _sync(self, database: Database, scan: Scan) -> bool:
        """Bring the index into step with a scan, and give whether anything had changed."""
        found, kept = scan.notes, permalinks.kept(self.folder)
        known = {row[0]: row[1:] for row in database.query("SELECT * FROM files")}
        # What is gone comes first, so that its permalinks are free for what has moved.
        paths = [*known.keys() - found.keys()]
        paths += sorted(p for p, stamp in found.items() if known.get(p) != (*stamp, kept.get(p)))
        with context.tracking("indexing notes", len(paths)) as progress:
            for done in range(0, len(paths), _BATCH):
                progress(done)
                self._refresh(database, paths[done : done + _BATCH], (), found)
        if scan.leftovers:
            with self.project.locked():  # No writer is at work on one now.
                self.folder.discard(scan.leftovers)
        self._filled, self._scanned_at = database, max(self._scanned_at, scan.started)
        return bool(paths)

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
            kept = permalinks.kept(self.folder)
            for old, new in zip(moved_from, paths, strict=False):
                tables.rename(connection, old, new)
            for path in paths:
                if found is not None and path not in found and self.folder.skips(path):
                    tables.remove(connection, path)
                else:
                    self._look_at(connection, path, kept.get(path))

    def _look_at(self, connection: sqlite3.Connection, path: str, kept: str | None) -> None:
        try:
            file = self.folder.read(path)
        except (OSError, UsageError) as error:
            notice_once(f"skipping {path}: {getattr(error, 'strerror', error)}")
            file = None
        known = connection.execute("SELECT * FROM files WHERE path = ?", (path,)).fetchone()
        if file is None:
            tables.remove(connection, path)
        elif not known or known[1:] != (*stamp_of(file.status), kept):
            tables.put(connection, path, file, kept)

    def _watch(self) -> None:
        """Keeps the look at the folder off the path of calls, for as long as calls come."""
        settled: object = None

        def follow(scan: Scan, database: Database) -> None:
            nonlocal settled
            # With the folder as it was, and no write by anybody else, there is nothing to compare.
            [[version]] = database.query("PRAGMA data_version")
            state = database, version, scan.notes, scan.leftovers, permalinks.kept(self.folder)
            if state == settled:
                self._scanned_at = max(self._scanned_at, scan.started)
            else:
                settled = None if self._sync(database, scan) else state

        def give_way() -> None:
            now = time.monotonic()
            if now - self._used_at < _CALL_SECONDS and now - started < _PATIENCE_SECONDS:
                _watching.wait(_PAUSE_SECONDS)  # Other watchers, and a fork, may go meanwhile.

        started = time.monotonic()
        while time.monotonic() - self._used_at < _IDLE_SECONDS:
            time.sleep(max(started + _POLL_SECONDS - time.monotonic(), _POLL_SECONDS / 4))
            started = time.monotonic()
            # The next call meets the same fault, and has somebody to tell.
            with _watching, contextlib.suppress(Exception):
                scan = self.folder.scan(give_way)
                if not (self._path.exists() and self.project.root.is_dir()):
                    return
                self._using(functools.partial(follow, scan))
