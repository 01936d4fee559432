"""The log of what happened, in Thoth's `episodes.db`. Editor hooks load this, so it imports little.

Thoth fails on a row that it cannot read, so only its own kinds of event are written.
"""

from __future__ import annotations

import functools
import json
import math
import os
import sqlite3
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

from ...errors import UsageError
from . import config
from .root import Root

if TYPE_CHECKING:
    from ...storage.database import Database

#: The fields of each kind of event. Those named `id` and `related_to` are UUIDs.
FIELDS = {
    "file_changed": ("path", "commit"),
    "file_deleted": ("path",),
    "query_issued": ("id", "text"),
    "answer_returned": ("id", "chunk_ids", "synthesized"),
    "outcome_observed": ("related_to", "outcome"),
    "nudge_invoked": ("id", "intent"),
}

_DAY_NS = 86_400 * 10**9
_CAP_EVERY = 1000
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS episodes (
        id INTEGER PRIMARY KEY, event_id TEXT NOT NULL, kind TEXT NOT NULL,
        at_unix_ns INTEGER NOT NULL, payload TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS idx_episodes_at ON episodes (at_unix_ns);
    CREATE INDEX IF NOT EXISTS idx_episodes_kind ON episodes (kind);
    CREATE VIRTUAL TABLE IF NOT EXISTS episodes_fts USING fts5(
        kind, payload, content=episodes, content_rowid=id, tokenize='porter unicode61'
    );
"""
# A file's own triggers are left to do the work, whatever their names.
_TRIGGERS = {
    "INSERT": "episodes_ai AFTER INSERT ON episodes BEGIN INSERT INTO episodes_fts "
    "(rowid, kind, payload) VALUES (new.id, new.kind, new.payload); END",
    "DELETE": "episodes_ad AFTER DELETE ON episodes BEGIN INSERT INTO episodes_fts "
    "(episodes_fts, rowid, kind, payload) VALUES ('delete', old.id, old.kind, old.payload); END",
}
# The earliest files lack these, and Thoth adds them too.
_LATER_COLUMNS = {
    "salience": "REAL NOT NULL DEFAULT 1.0",
    "access_count": "INTEGER NOT NULL DEFAULT 0",
    "last_accessed_ns": "INTEGER",
}


class Episode(NamedTuple):
    """One event of the log."""

    id: int
    kind: str
    #: Its own words, on one line.
    text: str


def last_at(root: Root, kind: str) -> float | None:
    """When the newest event of a kind happened, in Unix seconds, or None if there is none.

    It writes nothing. Raises sqlite3.Error.
    """
    if not root.episodes.exists():
        return None
    uri = f"{root.episodes.as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True, timeout=2)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'episodes'").fetchall():
            return None
        sql = "SELECT at_unix_ns FROM episodes WHERE kind = ? ORDER BY id DESC LIMIT 1"
        rows = connection.execute(sql, [kind]).fetchall()
        return rows[0][0] / 1e9 if rows else None


def append(root: Root, kind: str, **fields: Any) -> int:
    """Record an event without its secrets, and give its row's id. A missing UUID is made up.

    An event of any kind may also have a `summary`.
    """
    import uuid

    now, event, event_id = time.time_ns(), {"kind": kind}, ""
    for name in FIELDS[kind]:
        if name in ("id", "related_to"):
            event[name] = event_id = str(fields.get(name) or uuid.uuid4())
        else:
            event[name] = _cleaned(fields.get(name))
    if summary := fields.get("summary"):  # Thoth passes over a field that it does not know.
        event["summary"] = _cleaned(summary)
    # Year, day of the year, time of day and offset: the one form that every build of Thoth reads.
    utc = time.gmtime(now // 10**9)
    at = [utc.tm_year, utc.tm_yday, utc.tm_hour, utc.tm_min, utc.tm_sec, now % 10**9, 0, 0, 0]
    payload = json.dumps({**event, "at": at}, ensure_ascii=False, separators=(",", ":"))
    with _database(root).writing() as connection:
        row = connection.execute(
            "INSERT INTO episodes (event_id, kind, at_unix_ns, payload) VALUES (?, ?, ?, ?)",
            (event_id, kind, now, payload),
        ).lastrowid
    assert row is not None
    if row % _CAP_EVERY == 0:
        _cap(root, config.load(root).memory.max_episodes)
    return row


def recent(root: Root, limit: int) -> list[Episode]:
    """The last events, oldest first. Answers are left out, as they hold only references."""
    return _select(root, "episodes WHERE kind != 'answer_returned' ORDER BY id DESC", limit)[::-1]


def matching(root: Root, expression: str, limit: int) -> list[Episode]:
    """The newest events, other than recalls, whose payload matches an FTS5 expression."""
    source = "episodes_fts(?) JOIN episodes ON id = episodes_fts.rowid ORDER BY 1 DESC"
    kinds = "outcome_observed OR file_changed OR file_deleted OR nudge_invoked"
    return _select(root, source, limit, f"kind:({kinds}) AND payload:{expression}")


def touch(root: Root, ids: list[int]) -> None:
    """Count a use of each, which delays its decay."""
    if ids:
        with _database(root).writing() as connection:
            connection.executemany(
                "UPDATE episodes SET access_count = access_count + 1, last_accessed_ns = ? "
                "WHERE id = ?",
                [(time.time_ns(), id) for id in ids],
            )


def forget(root: Root, limits: config.Memory) -> tuple[int, int, int]:
    """Delete those that are too old, too many, or decayed, and count each. 0 sets no limit."""
    if not root.episodes.exists():
        return 0, 0, 0
    now, days = time.time_ns(), limits.episodic_ttl_days
    with _database(root).writing() as connection:
        cutoff = max(0, now - days * _DAY_NS) if days else 0
        old = connection.execute("DELETE FROM episodes WHERE at_unix_ns < ?", [cutoff]).rowcount
        excess = _cap(root, limits.max_episodes)
        rows = connection.execute(
            "SELECT id, salience, access_count, ifnull(last_accessed_ns, at_unix_ns) FROM episodes"
        )
        decayed = [
            [id]
            for id, salience, uses, used_at in rows.fetchall()
            if salience
            * math.exp(-limits.decay_lambda * max(0, now - used_at) / _DAY_NS)
            * math.log(math.e + max(0, uses))
            < limits.decay_floor
        ]
        connection.executemany("DELETE FROM episodes WHERE id = ?", decayed)
    return old, excess, len(decayed)


def _cap(root: Root, most: int) -> int:
    with _database(root).writing() as connection:
        newest_excess = "SELECT id FROM episodes ORDER BY id DESC LIMIT 1 OFFSET ?"
        sql = f"DELETE FROM episodes WHERE id <= ({newest_excess})"
        return connection.execute(sql, [most]).rowcount if most else 0


def _select(root: Root, source: str, limit: int, *values: str) -> list[Episode]:
    if not root.episodes.exists():
        return []
    sql = f"SELECT id, episodes.kind, episodes.payload FROM {source} LIMIT ?"
    rows = _database(root).query(sql, [*values, limit])
    return [Episode(id, kind, _worded(payload)) for id, kind, payload in rows]


def _worded(payload: str) -> str:
    try:
        event = json.loads(payload)
        fields = {**event, **(event.get("outcome") or {})}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return ""
    kind, unsaid = fields.pop("kind", "event"), ("id", "related_to", "at", "outcome")
    said = [f"{k}={v}" for k, v in fields.items() if k not in unsaid and v not in (None, "", [])]
    return " ".join(f"{kind}: {'; '.join(said)}".split())


def _cleaned(value: Any, name: str = "") -> Any:
    from ...storage.redaction import Redactor

    if isinstance(value, dict):
        return {key: _cleaned(part, key) for key, part in value.items()}
    value = Redactor().tree(value, name)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return value


def _database(root: Root) -> Database:
    if not root.episodes.exists():
        root.create()
        root.episodes.touch(0o600)
    # The inode is part of the key, so that a running server follows a file that was replaced.
    return _opened(str(root.episodes), os.stat(root.episodes).st_ino)


@functools.lru_cache(maxsize=8)
def _opened(path: str, _inode: int) -> Database:
    from ...storage.database import Database

    database = Database(path, [_SCHEMA])
    try:
        # Each recall writes. A power cut may cost the last events, but cannot damage the file.
        database.query("PRAGMA synchronous = NORMAL")
        with database.writing() as connection:
            _complete(connection)
    except sqlite3.OperationalError as error:
        raise UsageError(f"{path} is not a log of episodes ({error}). Move it away.") from error
    return database


def _complete(connection: sqlite3.Connection) -> None:
    present = {row["name"] for row in connection.execute("PRAGMA table_info(episodes)")}
    for name, definition in _LATER_COLUMNS.items():
        if name not in present:
            connection.execute(f"ALTER TABLE episodes ADD COLUMN {name} {definition}")
    sql = "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND sql LIKE ?"
    for change, trigger in _TRIGGERS.items():
        if not connection.execute(sql, [f"%{change} ON episodes%"]).fetchall():
            connection.execute(f"CREATE TRIGGER {trigger}")
