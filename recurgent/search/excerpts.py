"""The part of a document to show with a hit."""

from __future__ import annotations

from .words import fold, stems_of

_STEM = 5


def excerpt(text: str, query: str, length: int = 300) -> str:
    """At most `length` characters of `text`, from near the first line with most of the query."""
    if len(text) <= length:
        return text
    stems = stems_of(query, _STEM)
    folded = fold(text)
    stems = {stem for stem in stems if stem in folded}
    lines = folded.split("\n")
    counts = [sum(stem in line for stem in stems) for line in lines]
    best = counts.index(max(counts))
    column = min((lines[best].find(stem) for stem in stems if stem in lines[best]), default=0)
    start = sum(len(line) + 1 for line in text.split("\n", best)[:best])
    start = min(start + (column - length // 4 if column > length // 2 else 0), len(text) - length)
    if start and text[start - 1] != "\n":
        start = text.find(" ", start, start + length // 10) + 1 or start
    return text[start : start + length]
