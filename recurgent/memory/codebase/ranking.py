"""Which chunks answer a query: by words, by the symbols that it names, and by their callers."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import NamedTuple

from ...search.queries import QUERY_LIMIT, Query
from ...storage.database import Database
from . import graph
from .identifiers import humps
from .index import FILE_SHIFT
from .sources import Kind

_CANDIDATES = 150
_WEIGHTS = "4, 3, 1"
_SHARE_OF_FILE, _FILE_DECAY = 0.3, 0.5
_REPEAT = 0.8
_NAMED, _NEIGHBOUR = 1.0, 0.3
# What somebody chose to write down counts for more than code that matches as well.
_WRITTEN, _ACCEPTED = 1.3, 1.5
_MOST_NAMES, _PER_NAME = 8, 20
_NAME = re.compile(r"`?[\w$]+(?:(?:\.|::)[\w$]+)*(?:`|\()?")
_AS_IN_CODE = re.compile(r"[_.:`(]|[a-z][A-Z]|[A-Z]{2}[a-z]")


class Ranked(NamedTuple):
    score: float
    path: str
    chunk: int
    kind: Kind


def ranked(database: Database, query: str) -> list[Ranked]:
    """The best first, with a score of 1."""
    words, names = _matches(database, query)
    rows = database.query(
        f"""SELECT value, kind, files.path, iif(kind = 'code', NULL,
            (SELECT status FROM chunks WHERE chunks.id = value))
        FROM json_each(?) JOIN files ON files.id = value >> {FILE_SHIFT}""",
        [json.dumps([*(words | names)])],
    )
    code = {chunk for chunk, kind, _, _ in rows if kind == "code"}
    words |= _by_file({chunk: score for chunk, score in words.items() if chunk in code})
    found = []
    for chunk, kind, path, status in rows:
        weight = 1 if kind == "code" else _ACCEPTED if status == "accepted" else _WRITTEN
        found.append(Ranked(weight * words.get(chunk, 0) + names.get(chunk, 0), path, chunk, kind))
    found.sort(key=lambda each: (-each.score, each.path, each.chunk))
    return [each._replace(score=each.score / found[0].score) for each in found]


def _matches(database: Database, query: str) -> tuple[dict[int, float], dict[int, float]]:
    """The chunks' scores by words, and by the symbols that the query names."""

    def occurs(expression: str) -> bool:
        return bool(database.query("SELECT 1 FROM words(?) LIMIT 1", [expression]))

    parsed = Query(query, occurs)
    if parsed.strict:
        return _by_words(database, parsed), {}
    if parts := humps(query):
        parsed = Query(f"{query} {parts.lower()}"[:QUERY_LIMIT], occurs)
    return _by_words(database, parsed), _by_names(database, query)


def _by_names(database: Database, query: str) -> dict[int, float]:
    named, neighbours = [], []
    for symbol in _symbols(query):
        if defining := graph.definitions(database, symbol, _PER_NAME):
            named += defining
            for relation in ("calls", "references"):
                neighbours += graph.linked(database, relation, symbol.rpartition(".")[2], _PER_NAME)
    return dict.fromkeys(neighbours, _NEIGHBOUR) | dict.fromkeys(named, _NAMED)


def _by_words(database: Database, query: Query) -> dict[int, float]:
    for expression in query.expressions(narrow=False):
        rows = database.query(
            f"SELECT rowid, bm25(words, {_WEIGHTS}) FROM words(?) ORDER BY 2, 1 LIMIT ?",
            (expression, _CANDIDATES),
        )
        return {chunk: score / rows[0][1] for chunk, score in rows}
    return {}


def _by_file(scores: dict[int, float]) -> dict[int, float]:
    """A file with several matches is likelier to be the one, but should not fill the answer."""
    files = defaultdict(list)
    for chunk in scores:
        files[chunk >> FILE_SHIFT].append(chunk)
    adjusted = {}
    for chunks in files.values():
        support = sum(scores[chunk] * _FILE_DECAY**n for n, chunk in enumerate(chunks))
        for n, chunk in enumerate(chunks):
            adjusted[chunk] = (
                (1 - _SHARE_OF_FILE) * scores[chunk] + _SHARE_OF_FILE * support
            ) * _REPEAT**n
    return adjusted


def _symbols(query: str) -> list[str]:
    """The words that are written as code is, or the only word."""
    words = _NAME.findall(query)
    names = [word for word in words if len(words) == 1 or _AS_IN_CODE.search(word)]
    return [*dict.fromkeys(name.strip("`(").replace("::", ".") for name in names)][:_MOST_NAMES]
