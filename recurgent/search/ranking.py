"""The documents with the best BM25 scores, found without scoring those that cannot be among them.

FTS5 gives no weight to a word that half of the documents hold, as the subject of a small vault is.
Where any word may match, it therefore scores one word at a time, and each is weighed as in Lucene,
always above zero.
"""

from __future__ import annotations

import heapq
import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..storage.database import Database
from . import prominence

# FTS5's constants: how soon repeats of a word stop counting, and the least weight of a word.
_K1, _LEAST_WEIGHT = 1.2, 1e-6
_CROWD, _SAMPLE, _DEPTH, _MOST_TERMS = 250, 6, 10, 100
# Rounding must not drop a document that ties with the last of the best.
_SLACK = 1 - 1e-9


class Among(NamedTuple):
    """A SELECT of the ids that may be found, with the values of its `?` marks."""

    sql: str
    values: Sequence[Any] = ()


class Statistics(NamedTuple):
    """The figures of a whole index that BM25 needs."""

    documents: int
    mean_length: float
    #: The mean length when the tiers of prominence were worked out, or 0 if there are none yet.
    usual_length: float


class _Term(NamedTuple):
    """One word or phrase of a query, with its weights."""

    expression: str
    #: The most that it can add to a score.
    weight: float
    fts_weight: float


class Ranking(NamedTuple):
    """One search by words in the FTS5 table `table`, whose fields have `weights`."""

    database: Database
    table: str
    weights: Collection[float]
    statistics: Statistics
    #: What a document must match.
    expression: str
    among: Among | None
    #: Whether terms are scored one by one, for which any of them must be enough to match.
    is_loose: bool

    def best(self, counts: Mapping[str, int], limit: int | None) -> list[tuple[int, float]]:
        """Ids and scores, the best first. `counts` says how many documents hold each term."""
        rarest = sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_TERMS]
        terms = [self._term(expression, counts[expression]) for expression in rarest]
        size = self.statistics.documents
        limit = limit or max(size, 1)
        # About how many documents hold every term. To score fewer is quicker than to read tiers.
        common = size * math.prod(counts[each] / max(size, 1) for each in rarest)
        is_crowd = terms and common > max(_CROWD * min(len(terms), 2) ** 2, _SAMPLE * limit)
        if is_crowd and self.statistics.usual_length:
            scores = self._of_crowd(terms, limit)
        else:
            scores = self._scores(terms, None, limit)
        floor = _last(scores, limit)
        best = sorted((-score, id) for id, score in scores.items() if score >= floor)
        return [(id, -score) for score, id in best[:limit]]

    def _term(self, expression: str, count: int) -> _Term:
        odds = (max(self.statistics.documents - count, 0) + 0.5) / (count + 0.5)
        fts_weight = math.log(odds) if odds > 1 else _LEAST_WEIGHT
        return _Term(expression, math.log1p(odds) if self.is_loose else fts_weight, fts_weight)

    def _scores(
        self, terms: list[_Term], ids: Collection[int] | None, limit: int, floor: float = 0
    ) -> dict[int, float]:
        """Rare terms first. Once the rest can lift no new document, only the leaders go on."""
        bm25 = f"bm25({self.table}, {', '.join(map(str, self.weights))}) / -{_K1 + 1}"
        if not self.is_loose:
            sql, values = matches(self.table, self.expression, self.among, ids)
            sql = f"SELECT rowid, {bm25} {sql} ORDER BY 2 DESC, 1 LIMIT {limit}"
            return {row[0]: row[1] for row in self.database.query(sql, values)}
        if self.among:
            sql, values = matches(self.table, self.expression, self.among, ids)
            ids = [id for [id] in self.database.query(f"SELECT rowid {sql}", values)]
        scores: dict[int, float] = {}
        for at, term in enumerate(terms):
            rest = sum(each.weight for each in terms[at:])
            if scores and rest < (floor := max(floor, _last(scores, limit))):
                ids = scores = {id: score for id, score in scores.items() if score + rest >= floor}
            sql, values = matches(self.table, term.expression, None, ids)
            sql = f"SELECT rowid, min({bm25} / ?, 1) * ? {sql}"
            for id, score in self.database.query(sql, [term.fts_weight, term.weight, *values]):
                scores[id] = scores.get(id, 0) + score
        return scores

    def _of_crowd(self, terms: list[_Term], limit: int) -> dict[int, float]:
        """The most promising documents set a score to beat, which their tiers deny to most."""
        # A document's score is at most `usual` and its gain. The best for several words may be
        # far down the list of each.
        gains: dict[int, float] = {}
        usual, depth = 0.0, limit * _DEPTH ** min(len(terms), 2)
        for term in terms:
            tiers, rest = self._tiers(term, depth)
            usual += rest
            for most, ids in tiers:
                for id in ids:
                    gains[id] = gains.get(id, 0) + most - rest
        sample = sorted(gains, key=gains.__getitem__)[-_SAMPLE * limit :]
        scores = self._scores(terms, sample, limit)
        if (floor := _last(scores, limit)) <= usual:
            return self._scores(terms, None, limit, floor)
        if others := {id for id, gain in gains.items() if usual + gain >= floor} - {*sample}:
            scores |= self._scores(terms, others, limit, floor)
        return scores

    def _tiers(self, term: _Term, depth: int) -> tuple[list[tuple[float, list[int]]], float]:
        """The most that a term can add to its first `depth` documents, by tier, and to the rest."""
        if not (word := term.expression.rpartition(": ")[2].strip('")')).isalnum():
            return [], term.weight  # A phrase, or the beginning of words.
        stem = prominence.stem_of(word)
        sql = f"""SELECT term, json_group_array(doc), count(*) FROM (
            SELECT term, doc FROM {self.table}_tiers WHERE term BETWEEN ? AND ? ORDER BY 1 LIMIT ?
        ) GROUP BY term"""
        rows = self.database.query(sql, [f"{stem}_", f"{stem}_99", depth])
        stretch = max(1, self.statistics.mean_length / self.statistics.usual_length)

        def most(ceiling: float) -> float:
            return term.weight / (1 + _K1 / (ceiling * stretch))

        tiers = [(most(prominence.ceiling(entry)), json.loads(ids)) for entry, ids, _ in rows]
        is_cut = sum(count for *_, count in rows) == depth
        return tiers, tiers[-1][0] if is_cut else most(prominence.LEAST)


def matches(
    table: str, expression: str, among: Among | None = None, ids: Collection[int] | None = None
) -> tuple[str, list[Any]]:
    """The end of a SELECT over the matches, and its values."""
    # Without the plus, SQLite runs the whole match once for each id.
    sql, values = f"FROM {table}(?) WHERE 1", [expression]
    if ids is not None:
        sql += " AND +rowid IN (SELECT value FROM json_each(?))"
        values.append(json.dumps([*ids]))
    if among:
        sql += f" AND +rowid IN ({among.sql})"
        values += among.values
    return sql, values


def _last(scores: dict[int, float], limit: int) -> float:
    """The score that a document needs to be among the first `limit`."""
    return heapq.nlargest(limit, scores.values())[-1] * _SLACK if len(scores) >= limit else 0
