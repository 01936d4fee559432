"""Which chunks answer a query: by words and meaning, by the symbols it names, and by callers."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from ...search.queries import QUERY_LIMIT, Query
from ...storage.database import Database
from . import graph
from .identifiers import humps
from .meaning import Nearness
from .sources import Kind
from .tables import FILE_SHIFT

_CANDIDATES = 150
# The fewest files, and the fewest of their chunks, that are scored by words.
_BEST_FILES, _BEST_CHUNKS = 20, 60
# The weights are those of the symbol, the path and the body. They and the next four lines were
# tuned on benchmarks/gold, without its held-out files.
_WEIGHTS = {"words": "3, 5, 1", "file_words": "0.5, 3, 0.1"}
_OWN, _FELLOWS, _WHOLE_FILE = 0.4, 0.6, 1.0
_FELLOW_DECAY = 0.5
_REPEAT = 0.65
_MEANING = 0.7
_NAMED, _NEIGHBOUR = 1.0, 0.3
# What somebody chose to write down counts for more than code that matches as well.
_WRITTEN, _ACCEPTED = 1.3, 1.5
_MOST_NAMES, _PER_NAME = 8, 20
_NAME = re.compile(r"`?[\w$]+(?:(?:\.|::)[\w$]+)*(?:`|\()?")
_AS_IN_CODE = re.compile(r"[_.:`(]|[a-z][A-Z]|[A-Z]{2}[a-z]")


class Ranked(NamedTuple):
    """A chunk that answers a query, with its score."""

    score: float
    path: str
    chunk: int
    kind: Kind


def ranked(
    database: Database, query: str, limit: int, nearest: Callable[[str, int], Nearness | None]
) -> list[Ranked]:
    """The chunks that answer a query. The best comes first, and has a score of 1."""
    parsed = _parsed(database, query)
    expressions = parsed.expressions(narrow=False)
    files = _by_words(database, "file_words", expressions, _CANDIDATES)
    # Scoring chunks is most of a recall's time, and those of poor files would not win anyway.
    room = max(_BEST_FILES, 2 * limit)
    best = [*files][:room] if len(files) > room and not parsed.strict else None
    words = _by_words(database, "words", expressions, max(_BEST_CHUNKS, 4 * limit), best)
    if not parsed.strict and (near := nearest(query, _CANDIDATES)) and near.scores:
        words |= {
            chunk: (1 - _MEANING) * words.get(chunk, 0) + _MEANING * near.scores.get(chunk, 0)
            for chunk in words | near.scores
            if chunk not in near.lacking
        }
    names = {} if parsed.strict else _by_names(database, query)
    rows = database.query(
        f"""SELECT value, kind, files.path, iif(kind = 'code', NULL,
            (SELECT status FROM chunks WHERE chunks.id = value))
        FROM json_each(?) JOIN files ON files.id = value >> {FILE_SHIFT}""",
        [json.dumps([*(words | names)])],
    )
    code = {chunk: words[chunk] for chunk, kind, _, _ in rows if kind == "code" and chunk in words}
    words |= _with_files(code, files)
    found = []
    for chunk, kind, path, status in rows:
        weight = 1 if kind == "code" else _ACCEPTED if status == "accepted" else _WRITTEN
        found.append((-weight * words.get(chunk, 0) - names.get(chunk, 0), path, chunk, kind))
    found.sort()
    return [Ranked(score / found[0][0], *rest) for score, *rest in found[:limit]]


def _parsed(database: Database, query: str) -> Query:
    def occurs(expression: str) -> bool:
        return bool(database.query("SELECT 1 FROM words(?) LIMIT 1", [expression]))

    parsed = Query(query, occurs)
    if parsed.strict or not (parts := humps(query)):
        return parsed
    return Query(f"{query} {parts.lower()}"[:QUERY_LIMIT], occurs)


def _by_names(database: Database, query: str) -> dict[int, float]:
    named, neighbours = [], []
    for symbol in _symbols(query):
        if defining := graph.definitions(database, symbol, _PER_NAME):
            named += defining
            neighbours += graph.linked(database, symbol.rpartition(".")[2], _PER_NAME)
    return dict.fromkeys(neighbours, _NEIGHBOUR) | dict.fromkeys(named, _NAMED)


def _by_words(
    database: Database,
    table: str,
    expressions: list[str],
    limit: int,
    files: list[int] | None = None,
) -> dict[int, float]:
    """Scores by row, the best first. With `files`, code in other files is passed over."""
    among = f"""WHERE rowid >> {FILE_SHIFT} IN (SELECT value FROM json_each(:files)
        UNION ALL SELECT id FROM files WHERE kind > 'code')"""
    if not expressions:
        return {}
    [expression] = expressions  # Only a narrow search has several.
    rows = database.query(
        f"""SELECT rowid, bm25({table}, {_WEIGHTS[table]}) FROM {table}(:expression)
        {among if files else ""} ORDER BY 2, 1 LIMIT {limit}""",
        {"expression": expression, "files": json.dumps(files)},
    )
    return {id: score / rows[0][1] for id, score in rows}


def _with_files(chunks: dict[int, float], files: dict[int, float]) -> dict[int, float]:
    """A chunk gains from a file that matches as a whole, but no file should fill the answer."""
    by_file = defaultdict(list)
    for chunk in sorted(chunks, key=lambda chunk: (-chunks[chunk], chunk)):
        by_file[chunk >> FILE_SHIFT].append(chunk)
    adjusted = {}
    for file, fellows in by_file.items():
        shared = _FELLOWS * sum(chunks[each] * _FELLOW_DECAY**n for n, each in enumerate(fellows))
        shared += _WHOLE_FILE * files.get(file, 0)
        for n, chunk in enumerate(fellows):
            adjusted[chunk] = (_OWN * chunks[chunk] + shared) * _REPEAT**n
    # The scores go back to the scale that code shares with the other kinds.
    scale = max(chunks.values(), default=1) / max(adjusted.values(), default=1)
    return {chunk: score * scale for chunk, score in adjusted.items()}


def _symbols(query: str) -> list[str]:
    """The words that are written as code is, or the only word."""
    words = _NAME.findall(query)
    names = [word for word in words if len(words) == 1 or _AS_IN_CODE.search(word)]
    return [*dict.fromkeys(name.strip("`(").replace("::", ".") for name in names)][:_MOST_NAMES]
