"""How alike two problems are, on a scale that does not depend on what else is stored."""

from __future__ import annotations

import sqlite3
from contextlib import closing

from ...errors import ProviderError
from ...notices import notice_once
from ...search import choices, words

#: Below this, two problems count as unrelated.
SIMILAR = 0.3

_READ, _EMBEDDED = 10_000, 1000


def similarities(wanted: str, texts: list[str]) -> list[float]:
    """From 0 to 1: by shared words, or by meaning where there is a model and that is higher."""
    ours, *others = _stems([wanted, *texts])
    scores = [_overlap(ours, theirs) for theirs in others]
    if texts and choices.embeds():
        try:
            scores = [*map(max, scores, _cosines(wanted, texts))]
        except ProviderError as error:
            notice_once(f"{error} Comparing by words alone.")
    return [round(min(score, 1), 3) for score in scores]


def same_domain(wanted: str, other: str) -> bool:
    """An empty domain goes with any."""
    return len({wanted.strip().casefold(), other.strip().casefold()} - {""}) < 2


def _overlap(ours: set[str], theirs: set[str]) -> float:
    """The share of each one's words that the other has, averaged."""
    shared = len(ours & theirs)
    return shared and (shared / len(ours) + shared / len(theirs)) / 2


def _stems(texts: list[str]) -> list[set[str]]:
    """As the search index would have them, less the stop words."""
    parts = (words.parts(words.spaced(words.fold(text[:_READ]))) for text in texts)
    kept = (" ".join(word for word in each if word not in words.STOP_WORDS) for each in parts)
    stems: list[set[str]] = [set() for _ in texts]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            f"""CREATE VIRTUAL TABLE texts USING fts5(text, tokenize="{words.TOKENIZER}");
            CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)"""
        )
        connection.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(kept))
        for at, stem in connection.execute("SELECT doc, term FROM stems"):
            stems[at].add(stem)
    return stems


def _cosines(wanted: str, texts: list[str]) -> list[float]:
    model = choices.embedder()
    from ...search.cache import embedded

    query, *cut = (words.storable(text[:_EMBEDDED]) for text in (wanted, *texts))
    [ours], size = embedded(model, [query], are_queries=True), model.batch_size
    batches = (cut[start : start + size] for start in range(0, len(cut), size))
    return [cosine for batch in batches for cosine in (embedded(model, batch) @ ours).tolist()]
