"""Reads the start of a granted file. The sandbox does it, so the grants hold as for any program."""

from __future__ import annotations

import functools
import os
from typing import Any, NamedTuple

from ....errors import RecurgentError
from ....programs import program
from ....sandbox.host import BareHost
from ....sandbox.session import Session, WorkerLost
from ....sandbox.shared.grants import is_under
from ....sandbox.shared.messages import Job
from ....sandbox.shared.wire import Codec
from ....storage.secret_names import is_unlike_a_word, level, words_of
from ...internals import AgentInternals

BYTES_READ = 2_000_000

_SECONDS = 10
_LONGEST_PATH = 4096
_TABLES_READ, _ROWS_READ = 30, 1000
_READER = f"""
def read(self, path):
    with open(path, "rb") as file:
        start = file.read({BYTES_READ})
    if not start.startswith(b"SQLite format 3"):
        return start, None
    import pathlib, sqlite3

    database = sqlite3.connect(pathlib.Path(path).as_uri() + "?mode=ro", uri=True)
    listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    tables = []
    for (name,) in database.execute(listed).fetchmany({_TABLES_READ}):
        columns = database.execute("SELECT name, type FROM pragma_table_info(?)", [name]).fetchall()
        rows = database.execute('SELECT * FROM "' + name.replace('"', '""') + '"')
        short = [
            [cell[:4000] if isinstance(cell, str | bytes) else cell for cell in row]
            for _, row in zip(range({_ROWS_READ}), rows)
        ]
        tables.append((name, columns, short))
    database.close()
    return b"", tables
"""


class Start(NamedTuple):
    """A file's size, and its first bytes or else its tables."""

    size: int
    data: bytes
    #: Each has its name, the name and type of each column, and its first rows.
    tables: list[tuple[str, list[tuple[str, str]], list[list[Any]]]] | None


def start_of(internals: AgentInternals, named: Any) -> Start | None:
    """None unless `named` is the path of a file that the agent's programs may read."""
    granted = internals.grants.read + internals.grants.write
    if not (granted and isinstance(named, str | os.PathLike) and len(str(named)) < _LONGEST_PATH):
        return None
    try:
        path = os.path.realpath(named)
        if not (is_under(path, granted) and os.path.isfile(path)):
            return None
        job = Job((internals.number, internals.label), [path], {}, {})
        report = Session(BareHost(internals.profile, _SECONDS)).run(_reader().source, job)
        if not report.results:
            return None
        return Start(os.path.getsize(path), *Codec().unpack(report.results[0]))
    except (OSError, ValueError, RecurgentError, WorkerLost):
        return None  # The program will meet the same obstacle, and its error says more.


def may_be_secret(named: Any, start: Start, names: list[str]) -> bool:
    """Whether the whole file may be a secret, as `token.txt` and `.pgpass` are.

    `names` are the words that the call has for it.
    """
    file = os.path.basename(named)
    is_one_token = is_unlike_a_word(start.data[:1000].decode(errors="replace").strip())
    is_one_token = is_one_token and start.size < 1000 and start.data[:1] not in b"[{<"
    return file.startswith(".") or is_one_token or any(map(level, [*words_of(file), *names]))


@functools.cache
def _reader() -> program.Program:
    return program.check(_READER, "read")
