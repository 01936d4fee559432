"""An index of documents, in tables of its owner's database."""

from __future__ import annotations

import heapq
import math
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from ..errors import ProviderError
from ..notices import notice_once
from ..storage.database import Database
from . import choices, prominence
from .excerpts import excerpt
from .queries import Query
from .words import TOKENIZER, fold, spaced, storable

Mode = Literal["text", "vector", "hybrid", "best"]

#: How much of a document is searched by meaning. All of it is searched by words.
MEANING_LIMIT = 16_000
#: The cosine below which texts are taken to be unrelated.
LEAST_SIMILARITY = 0.25
#: How long a search embeds what is new. Clients give up on a call after a minute or so.
PATIENCE_SECONDS = 20

_CROWD, _SHORTLIST, _NEWEST = 1000, 700, 200
_SHARE_OF_MEANING = 0.5
_RERANKED, _RERANKED_LENGTH = 30, 1500


class Hit(NamedTuple):
    id: int
    #: From 0 to 1, higher is better. Comparable within one search only.
    score: float


class Among(NamedTuple):
    """A SELECT of the ids that may be found, with the values of its `?` marks."""

    sql: str
    values: Sequence[Any] = ()


class TextIndex:
    """Documents have an integer id and text fields, each named here with its weight."""

    def __init__(self, name: str, /, **weights: float) -> None:
        self._name, self._weights = name, weights
        #: For the owner's migrations. reasoning.db is not derived: a change needs one there.
        self.schema = f"""
            ;CREATE VIRTUAL TABLE {name} USING fts5({", ".join(weights)}, tokenize="{TOKENIZER}");
            CREATE VIRTUAL TABLE {name}_prominent USING fts5(
                {", ".join(prominence.TIERS)}, tokenize="{TOKENIZER}", columnsize=0
            );
            CREATE TABLE {name}_meaning (id INTEGER PRIMARY KEY, stamp INTEGER, text TEXT);
            CREATE INDEX {name}_stamps ON {name}_meaning (stamp);
        """

    def put(
        self, connection: sqlite3.Connection, id: int, /, meaning: str | None = None, **fields: str
    ) -> None:
        """Add or replace a document. `meaning` is what a model reads, if not all its fields."""
        texts = [fields.pop(field, "") for field in self._weights]
        if fields:
            raise TypeError(f"{self._name} has no field {', '.join(fields)}")
        folded = [spaced(fold(text)) for text in texts]
        _replace(connection, self._name, self._weights, id, folded)
        tiers = prominence.by_tier(folded, self._weights.values())
        _replace(connection, f"{self._name}_prominent", prominence.TIERS, id, tiers)
        meaning = "\n".join(filter(None, texts)) if meaning is None else meaning
        connection.execute(
            f"INSERT OR REPLACE INTO {self._name}_meaning VALUES (?, random(), ?)",
            (id, storable(meaning[:MEANING_LIMIT])),
        )

    def remove(self, connection: sqlite3.Connection, id: int) -> None:
        for table in ("", "_prominent", "_meaning"):
            connection.execute(f"DELETE FROM {self._name}{table} WHERE rowid = ?", (id,))

    def search(
        self,
        database: Database,
        query: str,
        limit: int,
        *,
        among: Among | None = None,
        mode: Mode = "best",
        narrow: bool = False,
        field: str | None = None,
        min_similarity: float | None = None,
    ) -> list[Hit]:
        """The best documents first.

        Any word of the query may match; in a `narrow` search every word must, unless that finds
        nothing. With a `field`, only its words are searched. `best` is hybrid where a model is at
        hand and text elsewhere; `vector` and `hybrid` then fall back to text with a notice.
        What is found by meaning alone has a cosine of at least `min_similarity`.
        """
        parsed = Query(query, lambda expression: self._occurs(database, expression))
        if limit < 1 or not (expressions := self._expressions(parsed, narrow, field)):
            return []
        query, reranks = storable(query), mode != "text" and choices.reranks()
        depth = max(limit, _RERANKED) if reranks else limit
        cosines = {}
        if mode in ("vector", "hybrid") or (mode == "best" and not field and choices.embeds()):
            cosines = self._by_meaning(database, query, among, patient=mode != "best")
        if cosines:
            words = (
                [] if mode == "vector" else self._by_words(database, parsed, expressions, -1, among)
            )
            floor = LEAST_SIMILARITY if min_similarity is None else min_similarity
            if parsed.strict and mode != "vector":
                floor = math.inf
            hits = _blended(dict(words), cosines, floor, depth)
        else:
            hits = self._by_words(database, parsed, expressions, depth, among)
        return (self._reranked(database, query, hits) if reranks and hits else hits)[:limit]

    def count(
        self,
        database: Database,
        query: str,
        *,
        among: Among | None = None,
        narrow: bool = False,
        field: str | None = None,
    ) -> int:
        """How many documents a text search would find without a limit."""
        parsed = Query(query, lambda expression: self._occurs(database, expression))
        for expression in self._expressions(parsed, narrow, field):
            matching, values = self._matching(expression, among)
            if found := database.query(f"SELECT count(*) {matching}", values)[0][0]:
                return int(found)
        return 0

    def _expressions(self, query: Query, narrow: bool, field: str | None) -> list[str]:
        return [f"{field}: ({each})" if field else each for each in query.expressions(narrow)]

    def _occurs(self, database: Database, expression: str) -> bool:
        matching, values = self._matching(expression, None)
        return bool(database.query(f"SELECT 1 {matching} LIMIT 1", values))

    def _matching(
        self, expression: str, among: Among | None, table: str = ""
    ) -> tuple[str, list[Any]]:
        sql = f"FROM {self._name}{table} WHERE {self._name}{table} MATCH ?"
        if among is None:
            return sql, [expression]
        # Without the plus, SQLite runs the whole match once for each id.
        return f"{sql} AND +rowid IN ({among.sql})", [expression, *among.values]

    def _by_words(
        self,
        database: Database,
        query: Query,
        expressions: list[str],
        limit: int,
        among: Among | None,
    ) -> list[Hit]:
        score = f"bm25({self._name}, {', '.join(map(str, self._weights.values()))})"
        for expression in expressions:
            matching, values = self._matching(expression, among)
            if 0 < limit <= _NEWEST and expression == query.every_word:
                matching += self._shortlist(database, query, among)
            sql = f"SELECT rowid, {score} {matching} ORDER BY 2, 1 LIMIT ?"
            if rows := database.query(sql, [*values, limit]):
                return [Hit(id, score / rows[0][1]) for id, score in rows]
        return []

    def _shortlist(self, database: Database, query: Query, among: Among | None) -> str:
        """Of a crowd of matches, those that dwell on a word and the newest, as a condition."""

        def newest(expression: str, table: str, count: int, skip: int = 0) -> list[int]:
            matching, values = self._matching(expression, among, table)
            sql = f"SELECT rowid {matching} ORDER BY rowid DESC LIMIT {count} OFFSET {skip}"
            return [id for [id] in database.query(sql, values)]

        if not newest(query.every_word, "", 1, skip=_CROWD):
            return ""
        ids = newest(query.every_word, "", _NEWEST)
        for tier in reversed(prominence.TIERS):
            if room := _SHORTLIST - len(ids):
                ids += newest(f"{tier}: {query.any_word}", "_prominent", room)
        return f" AND +rowid IN ({', '.join(map(str, ids))})"

    def _by_meaning(
        self, database: Database, query: str, among: Among | None, patient: bool
    ) -> dict[int, float]:
        try:
            model = choices.embedder()
            from .meaning import similarities

            allowed = {row[0] for row in database.query(*among)} if among else None
            patience = math.inf if patient else PATIENCE_SECONDS
            return similarities(database, f"{self._name}_meaning", model, query, allowed, patience)
        except ProviderError as error:
            notice_once(f"{error} Searching by words alone.")
            return {}

    def _reranked(self, database: Database, query: str, hits: list[Hit]) -> list[Hit]:
        """The first hits are judged again, and stay ahead of the rest."""
        first, rest = hits[:_RERANKED], hits[_RERANKED:]
        sql = f"SELECT text FROM {self._name}_meaning WHERE id = ?"
        texts = ["".join(text for [text] in database.query(sql, [hit.id])) for hit in first]
        try:
            relevance = choices.reranker().relevance(
                query, [excerpt(text, query, _RERANKED_LENGTH) or "-" for text in texts]
            )
        except ProviderError as error:
            notice_once(f"{error} Searching without a reranker.")
            return hits
        judged = [
            Hit(hit.id, (hit.score + min(max(score, 0), 1)) / 2)
            for hit, score in zip(first, relevance, strict=True)
        ]
        judged.sort(key=lambda hit: -hit.score)
        return judged + [Hit(hit.id, hit.score / 2) for hit in rest]


def _replace(
    connection: sqlite3.Connection, table: str, columns: Iterable[str], id: int, texts: list[str]
) -> None:
    connection.execute(
        f"INSERT OR REPLACE INTO {table} (rowid, {', '.join(columns)}) "
        f"VALUES (?{', ?' * len(texts)})",
        (id, *texts),
    )


def _blended(
    words: dict[int, float], cosines: dict[int, float], floor: float, limit: int
) -> list[Hit]:
    """Scores are blended, not ranks: ranks forget by how much the best match leads."""
    if not words:
        scores = {id: min(max(cosine, 0), 1) for id, cosine in cosines.items() if cosine >= floor}
    else:
        # Models differ in what they score unrelated text, so the scale begins at the least alike.
        low, high = min(cosines.values()), max(cosines.values())
        scores = {id: (1 - _SHARE_OF_MEANING) * score for id, score in words.items()}
        for id, cosine in cosines.items():
            if cosine >= floor or id in words:
                likeness = (cosine - low) / (high - low) if high > low else 1
                scores[id] = scores.get(id, 0) + _SHARE_OF_MEANING * likeness
    best = heapq.nsmallest(limit, scores, key=lambda id: (-scores[id], id))
    return [Hit(id, scores[id]) for id in best]
