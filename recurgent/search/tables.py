"""The tables of an index, and how documents get in and out."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable
from typing import Any

from ..storage.database import Database
from . import prominence
from .ranking import Statistics
from .words import FOLDING, TOKENIZER, fold, spaced, storable

# The tiers of prominence are worked out once there are this many documents, and again whenever the
# mean length has changed by this factor.
_FEWEST_DOCUMENTS, _DRIFT = 1500, 1.25


class Tables:
    """The part of `TextIndex` that writes."""

    def __init__(self, name: str, /, **weights: float) -> None:
        self._name, self._weights = name, weights
        self._derived = f"""
            DROP TABLE IF EXISTS {name}_prominent;
            CREATE VIRTUAL TABLE {name}_prominent USING fts5(
                entries, tokenize="ascii tokenchars '_'", columnsize=0, detail=none
            );
            CREATE VIRTUAL TABLE IF NOT EXISTS {name}_tiers
                USING fts5vocab({name}_prominent, instance);
            CREATE TABLE IF NOT EXISTS {name}_state (id INTEGER PRIMARY KEY, folding, usual_length);
            INSERT OR REPLACE INTO {name}_state VALUES (1, {FOLDING}, 0);
        """
        #: For the owner's migrations. An index of an older `FOLDING` rebuilds itself.
        self.schema = f"""
            ;CREATE VIRTUAL TABLE {name} USING fts5({", ".join(weights)}, tokenize="{TOKENIZER}");
            CREATE TABLE {name}_meaning (id INTEGER PRIMARY KEY, stamp INTEGER, text TEXT);
            CREATE INDEX {name}_stamps ON {name}_meaning (stamp);
            {self._derived}
        """

    def put(
        self, connection: sqlite3.Connection, id: int, /, meaning: str | None = None, **fields: str
    ) -> None:
        """Add or replace a document. `meaning` is what a model reads, if not all its fields."""
        texts = [fields.pop(field, "") for field in self._weights]
        if fields:
            raise TypeError(f"{self._name} has no field {', '.join(fields)}")
        usual_length = self._renewed(connection).usual_length
        folded = [spaced(fold(text)) for text in texts]
        _replace(connection, self._name, self._weights, id, folded)
        if usual_length:
            self._put_tiers(connection, id, folded, usual_length)
        meaning = "\n".join(filter(None, texts)) if meaning is None else meaning
        connection.execute(
            f"INSERT OR REPLACE INTO {self._name}_meaning VALUES (?, random(), ?)",
            (id, storable(meaning)),
        )

    def remove(self, connection: sqlite3.Connection, id: int) -> None:
        for table in ("", "_prominent", "_meaning"):
            connection.execute(f"DELETE FROM {self._name}{table} WHERE rowid = ?", (id,))

    def _put_tiers(
        self, connection: sqlite3.Connection, id: int, folded: list[str], usual_length: float
    ) -> None:
        entries = prominence.entries(folded, self._weights.values(), usual_length)
        _replace(connection, f"{self._name}_prominent", ["entries"], id, [entries])

    def _current(self, database: Database) -> Statistics:
        """The statistics, after whatever rebuilding is due."""
        if (statistics := self._statistics(database.query)) and _has_fit_tiers(statistics):
            return statistics
        with database.writing() as connection:
            return self._renewed(connection)

    def _renewed(self, connection: sqlite3.Connection) -> Statistics:
        every = f"SELECT rowid, * FROM {self._name}"
        if not (statistics := self._statistics(connection.execute)):
            for statement in self._derived.split(";"):
                connection.execute(statement)
            for id, *texts in connection.execute(every).fetchall():
                folded = [spaced(fold(text)) for text in texts]
                if " ".join(folded).split() != " ".join(texts).split():
                    _replace(connection, self._name, self._weights, id, folded)
            return self._renewed(connection)
        if not _has_fit_tiers(statistics):
            statistics = statistics._replace(usual_length=statistics.mean_length)
            sql = f"UPDATE {self._name}_state SET usual_length = ?"
            connection.execute(sql, [statistics.usual_length])
            for id, *folded in connection.execute(every):
                self._put_tiers(connection, id, folded, statistics.usual_length)
        return statistics

    def _statistics(self, query: Callable[[str], Iterable[Any]]) -> Statistics | None:
        """None if the index was built with another folding."""
        # Row 1 of FTS5's data holds the number of documents, and of words in each field.
        sql = f"""SELECT folding, usual_length, block
            FROM {self._name}_state, {self._name}_data AS data WHERE data.id = 1"""
        try:
            [[folding, usual_length, totals]] = query(sql)
        except sqlite3.OperationalError as error:
            if f"{self._name}_state" not in str(error):
                raise
            return None
        numbers = [0]
        for byte in totals:  # Seven bits to a byte, and the eighth says that more follow.
            numbers[-1] = numbers[-1] << 7 | byte & 0x7F
            numbers += [0] * (byte < 0x80)
        mean_length = max(sum(numbers[1:]) / (numbers[0] or 1), 1)
        return Statistics(numbers[0], mean_length, usual_length) if folding == FOLDING else None


def _has_fit_tiers(statistics: Statistics) -> bool:
    documents, mean_length, usual_length = statistics
    return documents < _FEWEST_DOCUMENTS or 1 / _DRIFT < usual_length / mean_length < _DRIFT


def _replace(
    connection: sqlite3.Connection, table: str, columns: Iterable[str], id: int, texts: list[str]
) -> None:
    connection.execute(
        f"INSERT OR REPLACE INTO {table} (rowid, {', '.join(columns)}) "
        f"VALUES (?{', ?' * len(texts)})",
        (id, *texts),
    )
