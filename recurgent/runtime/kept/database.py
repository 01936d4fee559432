"""The table of kept agents, in `agents.db`."""

from __future__ import annotations

import functools
import json
import os
import re
import sqlite3
from pathlib import Path

import platformdirs

from ...programs.program import digest
from ...settings import home
from ...storage.database import Database

_MIGRATIONS = [
    # `family` is JSON: the agent, then each agent that its state leads to.
    """CREATE TABLE agents (
        id TEXT PRIMARY KEY,
        role TEXT NOT NULL,
        family TEXT NOT NULL,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    )""",
    # Version 2 has whole values in `recent_calls`, and more fields. Older rows read as they are.
    "",
    # These columns have a table of their own, so that they are read without the large `family`.
    """CREATE TABLE headings (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        project TEXT,
        revision INTEGER NOT NULL DEFAULT 0
    );
    INSERT INTO headings (id, name) SELECT id, id FROM agents ORDER BY rowid""",
]
_MADE_UP = re.compile(r"agent-[0-9a-f]{16}")


def new_name() -> str:
    """A name that is unique, and so means the same agent in every project."""
    return f"agent-{os.urandom(8).hex()}"


class Row:
    """The place of one agent, which may not exist yet."""

    def __init__(self, name: str, project: Path | None) -> None:
        self.name, self._project, self._database = name, project and str(project), _database()
        is_unique = _MADE_UP.fullmatch(name)
        self.id = name if is_unique else f"keep-{digest(json.dumps([self._project, name]))}"
        self.lock_file = self._database.path.with_name("agent-locks") / self.id

    def revision(self) -> int | None:
        """A number that grows with each change. None if there is no such agent."""
        rows = self._database.query("SELECT revision FROM headings WHERE id = ?", [self.id])
        return int(rows[0]["revision"]) if rows else None

    def read(self) -> tuple[int, str] | None:
        sql = "SELECT revision, family FROM headings JOIN agents USING (id) WHERE id = ?"
        return next((tuple(row) for row in self._database.query(sql, [self.id])), None)

    def create(self, label: str, family: str) -> bool:
        """Add the agent. False if another process has added it first."""
        with self._database.writing() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO agents (id, role, family) VALUES (?, ?, ?)",
                [self.id, _encodable(label), family],
            )
            added = connection.execute(
                "INSERT OR IGNORE INTO headings (id, name, project) VALUES (?, ?, ?)",
                [self.id, self.name, self._project],
            )
        return bool(added.rowcount)

    def update(self, label: str, family: str) -> None:
        with self._database.writing() as connection:
            change = [_encodable(label), family, self.id]
            connection.execute("UPDATE agents SET role = ?, family = ? WHERE id = ?", change)
            connection.execute(
                "UPDATE headings SET revision = revision + 1 WHERE id = ?", [self.id]
            )


def newest(project: Path | None, limit: int) -> list[sqlite3.Row]:
    """The name, role and count of the project's agents, and of those that belong to none."""
    return _database().query(
        """SELECT name, role, count(*) OVER () AS total FROM headings JOIN agents USING (id)
        WHERE project IS ? OR (project IS NULL AND name = id)
        ORDER BY headings.rowid DESC LIMIT ?""",
        [project and str(project), limit],
    )


def _encodable(label: str) -> str:
    """SQLite refuses half of a character, which a role made from a file's name can have."""
    return label.encode(errors="backslashreplace").decode()


def _database() -> Database:
    return _database_at(home(platformdirs.user_data_path) / "agents.db")


@functools.lru_cache(maxsize=4)
def _database_at(path: Path) -> Database:
    return Database(path, _MIGRATIONS)
