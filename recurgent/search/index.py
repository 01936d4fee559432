"""An index of documents, in tables of its owner's database."""

from __future__ import annotations

import functools
import heapq
import math
from typing import Literal, NamedTuple

from ..errors import ProviderError
from ..notices import notice_once
from ..storage.database import Database
from . import choices
from .excerpts import excerpt
from .queries import Query
from .ranking import Among, Ranking, matches
from .tables import Tables
from .words import storable

Mode = Literal["text", "vector", "hybrid", "best"]

#: The cosine below which texts are taken to be unrelated.
LEAST_SIMILARITY = 0.25
#: How long a search embeds what is new. Clients give up on a call after a minute or so.
PATIENCE_SECONDS = 20

_SHARE_OF_MEANING = 0.5
_RERANKED, _RERANKED_LENGTH = 30, 1500


class Hit(NamedTuple):
    """A document that a search found."""

    id: int
    #: From 0 to 1, higher is better. Comparable within one search only.
    score: float


class TextIndex(Tables):
    """Documents have an integer id and text fields, each named here with its weight."""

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

        Any word of the query may match, but a `narrow` search for a name wants all of it, unless
        that finds nothing. With a `field`, only its words are searched.
        `best` is hybrid where a model is at hand and text elsewhere; `vector` and `hybrid` then
        fall back to text with a notice.
        What is found by meaning alone has a cosine of at least `min_similarity`.
        """
        count = functools.cache(lambda expression: self._count(database, expression, None))
        statistics = self._current(database)
        parsed = Query(query, lambda expression: count(expression) > 0)
        if limit < 1 or not (expressions := parsed.expressions(narrow)):
            return []

        def by_words(limit: int | None, by_term: bool = True) -> list[Hit]:
            # A formula is scored as it stands, since it may repeat a term.
            terms = [] if parsed.strict else [_in(field, term) for term in parsed.terms]
            for expression in expressions:
                is_loose = by_term and expression == parsed.any_term and len(terms) > 1
                where = _in(field, expression), among, is_loose
                ranking = Ranking(database, self._name, self._weights.values(), statistics, *where)
                counts = {term: count(term) for term in terms}
                if best := ranking.best(counts, limit):
                    return [Hit(id, score / best[0][1]) for id, score in best]
            return []

        query, reranks = storable(query), mode != "text" and choices.reranks()
        depth = max(limit, _RERANKED) if reranks else limit
        cosines = {}
        if mode in ("vector", "hybrid") or (mode == "best" and not field and choices.embeds()):
            cosines = self._by_meaning(database, query, among, patient=mode != "best")
        if cosines:
            # A broad search keeps FTS5's weights, which are quicker and blend better on LoCoMo.
            words = [] if mode == "vector" else by_words(None, by_term=narrow)
            floor = LEAST_SIMILARITY if min_similarity is None else min_similarity
            if parsed.strict and mode != "vector":
                floor = math.inf
            hits = _blended(dict(words), cosines, floor, depth)
        else:
            hits = by_words(depth)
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
        self._current(database)
        parsed = Query(query, lambda expression: self._occurs(database, expression))
        found = (self._count(database, _in(field, it), among) for it in parsed.expressions(narrow))
        return next(filter(None, found), 0)

    def holding(self, database: Database, term: str, field: str | None = None) -> set[int]:
        """The documents that hold one word or quoted phrase."""
        parsed = Query(term, lambda expression: self._occurs(database, expression))
        sql, values = matches(self._name, _in(field, parsed.every_word))
        return {id for [id] in database.query(f"SELECT rowid {sql}", values)}

    def _occurs(self, database: Database, expression: str) -> bool:
        return bool(database.query(f"SELECT 1 FROM {self._name}(?) LIMIT 1", [expression]))

    def _count(self, database: Database, expression: str, among: Among | None) -> int:
        sql, values = matches(self._name, expression, among)
        return int(database.query(f"SELECT count(*) {sql}", values)[0][0])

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
            model = choices.reranker()
            from .hosted import shown_to

            shown = (excerpt(shown_to(model, text), query, _RERANKED_LENGTH) for text in texts)
            relevance = model.relevance(query, [text or "-" for text in shown])
        except ProviderError as error:
            notice_once(f"{error} Searching without a reranker.")
            return hits
        judged = [
            Hit(hit.id, (hit.score + min(max(score, 0), 1)) / 2)
            for hit, score in zip(first, relevance, strict=True)
        ]
        judged.sort(key=lambda hit: -hit.score)
        return judged + [Hit(hit.id, hit.score / 2) for hit in rest]


def _in(field: str | None, expression: str) -> str:
    return f"({field}: {expression})" if field else expression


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
