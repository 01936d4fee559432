"""The reasoning database: thoughts, predictions, and records such as beliefs and graphs."""

from __future__ import annotations

import datetime
import functools
import os
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Generic, TypeVar

import platformdirs
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from ..errors import UsageError
from ..search import TextIndex
from ..settings import home
from ..storage.database import MEMORY, Database
from ..tools import ToolError

Body = TypeVar("Body", bound=BaseModel)

#: The model of each kind of record whose module is loaded.
MODELS: dict[str, type[BaseModel]] = {}
#: The key of a record's JSON by which a merge tells the later of two versions.
CHANGED_AT = "changed_at"
THOUGHT_INDEX = TextIndex("thought_text", content=1)

_MIGRATIONS = [
    """CREATE TABLE records (
        kind TEXT NOT NULL,
        id TEXT NOT NULL,
        number INTEGER,
        body TEXT NOT NULL,
        PRIMARY KEY (kind, id)
    );
    CREATE INDEX record_numbers ON records (kind, number);
    CREATE TABLE predictions (
        thought_id TEXT PRIMARY KEY,
        confidence REAL NOT NULL,
        mode TEXT NOT NULL,
        prediction TEXT NOT NULL,
        was_correct INTEGER,
        outcome TEXT
    );
    CREATE TABLE thoughts (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        branch_id TEXT,
        body TEXT NOT NULL,
        mode TEXT NOT NULL,
        confidence REAL NOT NULL
    );
    CREATE INDEX thought_modes ON thoughts (mode);
    CREATE INDEX thought_branches ON thoughts (branch_id);
    CREATE TABLE branches (
        id TEXT PRIMARY KEY,
        parent_branch_id TEXT,
        state TEXT NOT NULL,
        created_at TEXT NOT NULL,
        updated_at TEXT NOT NULL,
        last_accessed_at TEXT NOT NULL,
        -- The highest are the one last used and the active one.
        visit INTEGER NOT NULL,
        focus INTEGER NOT NULL DEFAULT 0,
        -- Running totals, so that a long branch is as quick as a short one.
        thought_count INTEGER NOT NULL DEFAULT 0,
        insight_count INTEGER NOT NULL DEFAULT 0,
        total_confidence REAL NOT NULL DEFAULT 0,
        total_strength REAL NOT NULL DEFAULT 0
    );
    CREATE INDEX branch_visits ON branches (visit);
    CREATE INDEX branch_focus ON branches (focus);
    CREATE TABLE insights (id TEXT PRIMARY KEY, branch_id TEXT, body TEXT NOT NULL);
    CREATE INDEX insight_branches ON insights (branch_id);
    CREATE TABLE cross_refs (id TEXT PRIMARY KEY, branch_id TEXT, body TEXT NOT NULL);
    CREATE INDEX cross_ref_branches ON cross_refs (branch_id);
    CREATE TABLE checkpoints (id TEXT PRIMARY KEY, branch_id TEXT, body TEXT NOT NULL);
    CREATE INDEX checkpoint_branches ON checkpoints (branch_id);
    CREATE TABLE validations (id TEXT PRIMARY KEY, body TEXT NOT NULL)"""
    + THOUGHT_INDEX.schema,
    # From here on a thought may lack a confidence, and a checkpoint may extend another.
    """ALTER TABLE thoughts RENAME COLUMN confidence TO required_confidence;
    ALTER TABLE thoughts ADD COLUMN confidence REAL;
    UPDATE thoughts SET confidence = required_confidence;
    ALTER TABLE thoughts DROP COLUMN required_confidence;
    ALTER TABLE branches ADD COLUMN rated_count INTEGER NOT NULL DEFAULT 0;
    UPDATE branches SET rated_count = thought_count""",
]


def database() -> Database:
    storage = os.environ.get("STORAGE_TYPE", "").strip().lower() or "sqlite"
    if storage not in ("sqlite", "memory"):
        raise UsageError(f"STORAGE_TYPE must be sqlite or memory, not {storage!r}.")
    chosen = os.environ.get("SQLITE_PATH", "").strip()
    if storage == "memory" or chosen == MEMORY:
        return _database_at(MEMORY)
    default = home(platformdirs.user_data_path) / "reasoning.db"
    return _database_at(os.path.abspath(Path(chosen).expanduser() if chosen else default))


@functools.cache
def _database_at(path: str) -> Database:
    if _is_foreign(Path(path)):
        raise UsageError(f"{path} is another program's database. Give SQLITE_PATH a new file.")
    return Database(path, _MIGRATIONS)


def _is_foreign(path: Path) -> bool:
    """Other reasoning servers read SQLITE_PATH too, so it may name one of their files."""
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        ) as connection:
            tables = {name for [name] in connection.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error:
        return False  # Missing or damaged, which opening it will deal with.
    return bool(tables) and not {"records", "predictions"} <= tables


def execute(sql: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> int:
    """Run one statement that writes, and give the number of rows that it changed."""
    with database().writing() as connection:
        return connection.execute(sql, values).rowcount


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def number_of(kind: str, id: str) -> int | None:
    """None for an id that the caller chose."""
    numbered = re.fullmatch(rf"{re.escape(kind)}-([0-9]{{1,15}})", id)
    return int(numbered[1]) if numbered else None


def put_record(kind: str, id: str, body: str) -> None:
    sql = "INSERT INTO records VALUES (?, ?, ?, ?4) ON CONFLICT DO UPDATE SET body = ?4"
    execute(sql, [kind, id, number_of(kind, id), body])


class Records(Generic[Body]):
    """Models of one kind, by id: a number's, such as `belief-3`, or one that the caller chose."""

    def __init__(self, kind: str, model: type[Body], missing: str) -> None:
        self.kind, self.model, self._missing = kind, model, missing
        MODELS[kind] = model

    def add(self, make: Callable[[str], Body]) -> Body:
        """`make` is given the new id."""
        with database().writing() as connection:
            sql = "SELECT coalesce(max(number), 0) + 1 FROM records WHERE kind = ?"
            id = f"{self.kind}-{connection.execute(sql, [self.kind]).fetchone()[0]}"
            return self.put(id, make(id))

    def put(self, id: str, body: Body) -> Body:
        """Add or replace."""
        moment = datetime.datetime.now(datetime.UTC).isoformat()
        fields = from_json(body.model_dump_json(by_alias=True))
        put_record(self.kind, id, to_json(fields | {CHANGED_AT: moment}).decode())
        return body

    def find(self, id: str) -> Body | None:
        return next(iter(self._select("AND id = ?", id)), None)

    def get(self, id: str) -> Body:
        if body := self.find(id) or self.find(id.strip().lower()):
            return body
        sql = "SELECT id FROM records WHERE kind = ? ORDER BY rowid DESC LIMIT 5"
        newest = [row[0] for row in database().query(sql, [self.kind])]
        raise ToolError(self._missing, f"There is no {self.kind} {id!r}.", {"newest": newest})

    def all(self) -> list[Body]:
        """The oldest first."""
        return self._select("ORDER BY rowid")

    def change(self, id: str, change: Callable[[Body], Body]) -> Body:
        with database().writing():
            body = change(self.get(id))
            return self.put(id if self.find(id) else id.strip().lower(), body)

    def remove(self, id: str) -> None:
        execute("DELETE FROM records WHERE kind = ? AND id = ?", [self.kind, id])

    def _select(self, clause: str, *values: str) -> list[Body]:
        sql = f"SELECT body FROM records WHERE kind = ? {clause}"
        rows = database().query(sql, [self.kind, *values])
        return [self.model.model_validate_json(body) for [body] in rows]
