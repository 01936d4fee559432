"""Finding thoughts: by a query, by meaning, and by likeness to a new one."""

from __future__ import annotations

import heapq
import itertools
import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ...errors import ProviderError
from ...notices import notice_once
from ...search import Among, choices
from ...search.index import PATIENCE_SECONDS
from ...search.overlap import RELATED, overlap, stems
from ...search.queries import Query
from ..records import THOUGHT_INDEX, database
from .shapes import Thought

_HANDFUL, _CANDIDATES = 50, 200
_WORDS_SAMPLED, _SAMPLE, _RAREST, _FOR_EACH_PAIR = 16, 8, 4, 3


class Match(NamedTuple):
    """A thought that was found, and how alike it is from 0 to 1."""

    thought: Thought
    similarity: float


def search(query: str, mode: str | None, limit: int, offset: int) -> list[Thought]:
    """The best first."""
    if not (thoughts := _handful(query)):
        among = Among("SELECT number FROM thoughts WHERE mode = ?", [mode]) if mode else None
        hits = THOUGHT_INDEX.search(
            database(), query, offset + limit, among=among, mode="text", narrow=True
        )
        return [*_numbered(hit.id for hit in hits[offset:]).values()]
    return [each for each in thoughts if mode in (None, each.mode)][offset : offset + limit]


def _handful(query: str) -> list[Thought]:
    """All the matches, if they are few. BM25 would first count every use of a common word."""
    expressions = Query(query, lambda each: bool(_newest(each, 1))).expressions(narrow=True)
    if not expressions or len(numbers := _newest(expressions[0], _HANDFUL + 1)) > _HANDFUL:
        return []
    wanted = stems(query).keys()
    return sorted(_numbered(numbers).values(), key=lambda each: -overlap(wanted, _words(each)))


def similar(
    query: str, limit: int, least: float
) -> tuple[list[Match], Literal["meaning", "words"]]:
    if choices.embeds():
        try:
            return _by_meaning(query, limit, least), "meaning"
        except ProviderError as error:
            notice_once(f"{error} Searching by words alone.")
    wanted = stems(query).keys()
    hits = THOUGHT_INDEX.search(database(), query, _CANDIDATES, mode="text")
    matches = [
        Match(thought, len(wanted & _words(thought)) / (len(wanted) or 1))
        for thought in _numbered(hit.id for hit in hits).values()
    ]
    return _best(matches, limit, least), "words"


def _by_meaning(query: str, limit: int, least: float) -> list[Match]:
    model = choices.embedder()  # First, as it names the extra that the import needs.
    from ...search.meaning import similarities

    # Not the index's scores, which compare hits within one search only.
    cosines = similarities(database(), "thought_text_meaning", model, query, None, PATIENCE_SECONDS)
    numbers = heapq.nlargest(limit, cosines, key=cosines.__getitem__)
    if choices.reranks():
        hits = THOUGHT_INDEX.search(database(), query, limit, mode="vector", min_similarity=least)
        numbers = [hit.id for hit in hits]
    found = _numbered(number for number in numbers if cosines.get(number, -1) >= least)
    return [Match(thought, min(cosines[number], 1)) for number, thought in found.items()]


def precedents(content: str, limit: int) -> list[Match]:
    """Thoughts worded like `content`, among those that share its rarest words.

    Ranking every match would take time in step with the store. This reads a few for each word.
    """
    words = stems(content)
    longest = sorted(words.values(), key=len, reverse=True)[:_WORDS_SAMPLED]
    samples = {word: sample for word in longest if (sample := _newest(_all_of([word]), _SAMPLE))}
    # The further back that a word's last few uses reach, the rarer it is.
    rarest = sorted(samples, key=lambda word: (len(samples[word]), samples[word][-1]))[:_RAREST]
    numbers = [
        number
        for size in (_RAREST, 2, 1)
        for together in itertools.combinations(rarest, size)
        for number in _newest(_all_of(together), _FOR_EACH_PAIR)
    ]
    matches = [
        Match(thought, overlap(words.keys(), _words(thought)))
        for thought in _numbered(numbers).values()
    ]
    return _best(matches, limit, RELATED)


def _all_of(words: Iterable[str]) -> str:
    return " AND ".join(f'"{word}"' for word in words)


def _newest(expression: str, count: int) -> list[int]:
    sql = "SELECT rowid FROM thought_text WHERE thought_text MATCH ? ORDER BY rowid DESC LIMIT ?"
    return [number for [number] in database().query(sql, [expression, count])]


def _numbered(numbers: Iterable[int]) -> dict[int, Thought]:
    """In the order given."""
    sql = """SELECT number, body FROM json_each(?) AS wanted
        CROSS JOIN thoughts ON number = wanted.value ORDER BY wanted.key"""
    rows = database().query(sql, [json.dumps([*dict.fromkeys(numbers)])])
    return {number: Thought.model_validate_json(body) for number, body in rows}


def _words(thought: Thought) -> set[str]:
    return set(stems(" ".join([thought.content, *thought.key_points])))


def _best(matches: list[Match], limit: int, least: float) -> list[Match]:
    alike = (match for match in matches if match.similarity >= least)
    return heapq.nlargest(limit, alike, key=lambda match: match.similarity)
