"""The reasoning database: beliefs, graphs, decisions and predictions."""

from __future__ import annotations

import datetime
import functools
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Generic, TypeVar

import platformdirs
from pydantic import BaseModel

from ..errors import UsageError
from ..settings import home
from ..storage.database import MEMORY, Database
from ..tools import ToolError

Body = TypeVar("Body", bound=BaseModel)

_MIGRATIONS = [
    """CREATE TABLE records (
        kind TEXT NOT NULL,
        number INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (kind, number)
    );
    CREATE TABLE predictions (
        thought_id TEXT PRIMARY KEY,
        confidence REAL NOT NULL,
        mode TEXT NOT NULL,
        prediction TEXT NOT NULL,
        was_correct INTEGER,
        outcome TEXT
    )"""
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


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class Records(Generic[Body]):
    """Models of one kind, with ids such as `belief-3`."""

    def __init__(self, kind: str, model: type[Body], missing: str) -> None:
        self._kind, self._model, self._missing = kind, model, missing

    def add(self, make: Callable[[str], Body]) -> Body:
        """`make` is given the new id."""
        with database().writing() as connection:
            sql = "SELECT coalesce(max(number), 0) + 1 FROM records WHERE kind = ?"
            [number] = connection.execute(sql, [self._kind]).fetchone()
            body = make(f"{self._kind}-{number}")
            row = self._kind, number, body.model_dump_json(by_alias=True)
            connection.execute("INSERT INTO records VALUES (?, ?, ?)", row)
        return body

    def get(self, id: str) -> Body:
        sql = "SELECT body FROM records WHERE kind = ? AND number = ?"
        for [body] in database().query(sql, self._key(id)):
            return self._model.model_validate_json(body)
        sql = (
            "SELECT kind || '-' || number FROM records WHERE kind = ? ORDER BY number DESC LIMIT 5"
        )
        newest = [row[0] for row in database().query(sql, [self._kind])]
        raise ToolError(self._missing, f"There is no {id!r}.", details={"newest": newest})

    def change(self, id: str, change: Callable[[Body], Body]) -> Body:
        with database().writing() as connection:
            body = change(self.get(id))
            sql = "UPDATE records SET body = ? WHERE kind = ? AND number = ?"
            connection.execute(sql, [body.model_dump_json(by_alias=True), *self._key(id)])
        return body

    def _key(self, id: str) -> list[str]:
        kind, _, number = id.strip().lower().rpartition("-")
        return [self._kind, number if kind == self._kind else ""]
