"""SQLite, set up once: safe between threads and processes, private, and versioned."""

from __future__ import annotations

import itertools
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from .. import descriptors
from ..errors import UsageError
from ..notices import notice
from ..threads import ProcessLock
from .drives import is_on_network
from .locks import LOCK_SECONDS, locked

MEMORY = ":memory:"
#: The first version that has RETURNING.
LEAST_SQLITE = (3, 35)

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ACCESS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)
_savepoints = itertools.count()


class Database:
    """Opens on first use. Each of `migrations` is a SQL script that makes the next version.

    A `derived` database holds nothing that cannot be computed again, so one that turns out on
    opening to be damaged, or of another version, starts afresh. Any other is never discarded.
    A derived one's version is a checksum of its SQL, so that no change to that can be forgotten.
    """

    def __init__(self, path: Path | str, migrations: Sequence[str], derived: bool = False) -> None:
        self.path, self._migrations, self._derived = Path(path), migrations, derived
        self._threads = threading.local()
        # Memory belongs to one connection, so there the threads take turns.
        self._memory: sqlite3.Connection | None = None
        self._turn: Callable[[], AbstractContextManager[Any]] = (
            ProcessLock() if str(path) == MEMORY else nullcontext
        )

    def query(self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[sqlite3.Row]:
        """The rows of one statement. Inside `writing`, it sees what has been written so far."""
        with self._connected() as connection:
            return connection.execute(sql, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, while other writers wait. One inside another is all or nothing too."""
        with self._connected() as connection, _transaction(connection):
            yield connection

    def close(self) -> None:
        """Close this thread's connection to a file. Other threads' close when they end."""
        if connection := vars(self._threads).pop(_owner(), None):
            connection.close()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn():
                yield self._connection()
        except sqlite3.DatabaseError as error:
            code = _code(error)
            if code in _DAMAGE:
                way_out = "Delete it" if self._derived else "Restore it, or move it away"
                raise UsageError(f"{self.path} is damaged ({error}). {way_out}.") from error
            if code in _NO_ACCESS:
                raise UsageError(f"{self.path} cannot be written: {error}.") from error
            raise

    def _connection(self) -> sqlite3.Connection:
        if str(self.path) == MEMORY:
            self._memory = self._memory or self._open()
            return self._memory
        mine: dict[str, sqlite3.Connection] = vars(self._threads)
        process = _owner()
        if process not in mine:
            try:
                # The change to WAL does not wait for other openers, as other writes do.
                with locked(Path(f"{self.path}.lock")):
                    mine[process] = self._open_file()
            except OSError as error:
                raise UsageError(f"{self.path} cannot be opened: {error}.") from error
        return mine[process]

    def _open_file(self) -> sqlite3.Connection:
        # An existing file is not touched: closing a descriptor drops this process's locks on it.
        if not self.path.exists():
            self.path.touch(0o600)
        try:
            return self._open()
        except sqlite3.DatabaseError as error:
            if not (self._derived and _code(error) in _DAMAGE):
                raise
        notice(f"{self.path} is damaged, and is being rebuilt")
        return self._start_afresh()

    def _start_afresh(self) -> sqlite3.Connection:
        for ending in ("-wal", "-shm", ""):
            Path(f"{self.path}{ending}").unlink(missing_ok=True)
        self.path.touch(0o600)
        return self._open()

    def _open(self) -> sqlite3.Connection:
        require_recent_sqlite()
        connection = _Connection(
            self.path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            return self._prepared(connection)
        except BaseException:
            connection.close()  # Windows cannot remove or move a damaged file that is still open.
            raise

    def _prepared(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        connection.row_factory = sqlite3.Row
        [version], wanted = connection.execute("PRAGMA user_version").fetchone(), self._migrations
        latest = zlib.crc32("".join(wanted).encode()) >> 1 if self._derived else len(wanted)
        if self._derived and version not in (0, latest):
            connection.close()
            return self._start_afresh()
        if version > latest:
            raise UsageError(
                f"{self.path} has format {version}, and this Recurgent reads up to {latest}. "
                "Upgrade Recurgent."
            )
        # WAL needs memory that all users of the file share, which other machines cannot.
        is_shared = str(self.path) != MEMORY and is_on_network(self.path)
        connection.execute(f"PRAGMA journal_mode = {'DELETE' if is_shared else 'WAL'}").fetchall()
        if version < latest:
            steps = "\n;".join(wanted[version:])
            try:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {steps}\n; PRAGMA user_version = {latest}; COMMIT"
                )
            finally:
                connection.rollback()
        # Reading the schema finds damage that the header does not show.
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        connection.execute("PRAGMA foreign_keys = ON")
        return connection


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < LEAST_SQLITE:
        raise UsageError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and notes, search, reasoning and "
            "kept agents need 3.35 or later. Use a newer system, or a Python from uv or conda."
        )


def _owner() -> str:
    """A connection is neither used nor closed after a fork, or once its descriptors are gone."""
    return f"{os.getpid()} {descriptors.check()}"


class _Connection(sqlite3.Connection):
    """A connection that closes itself, because Python warns of one that a thread leaves open."""

    def __del__(self) -> None:
        with suppress(sqlite3.ProgrammingError):  # It never opened.
            self.close()


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    # Each savepoint has a name of its own, so that undoing one can never undo another.
    savepoint = f"nested_{next(_savepoints)}" if connection.in_transaction else None
    try:
        # This is within the `try`, because Ctrl-C during the wait is raised once the lock is taken.
        connection.execute(f"SAVEPOINT {savepoint}" if savepoint else "BEGIN IMMEDIATE")
        yield
        connection.execute(f"RELEASE {savepoint}" if savepoint else "COMMIT")
    except BaseException:
        if savepoint and connection.in_transaction:
            _roll_back_to(savepoint, connection)
        else:
            connection.rollback()
        raise


def _roll_back_to(savepoint: str, connection: sqlite3.Connection) -> None:
    try:
        connection.execute(f"ROLLBACK TO {savepoint}")
        connection.execute(f"RELEASE {savepoint}")
    except sqlite3.OperationalError as error:
        # Ctrl-C may have come just before the savepoint was made, or just after its release.
        if "no such savepoint" not in str(error):
            raise


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
