"""Which documents dwell on a word.

Scoring every match of a word that is everywhere takes time in step with the index. A second, small
index lists each word's documents by tier, the most prominent first. A tier limits what the word can
add to a score, so most matches need not be scored.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..storage.database import MEMORY, Database
from .words import TOKENIZER

#: A word's prominence is its weighted count for the document's length, as in BM25. Below this it
#: is in no tier.
LEAST = 1.5
_STEP, _TIERS = 1.15, 40
_WORD = re.compile(r"[^\W_]+")
_STEMS_KEPT = 200_000

_stems: dict[str, str] = {}
_stemmer = Database(
    MEMORY,
    [
        f"""CREATE VIRTUAL TABLE words USING fts5(text, tokenize="{TOKENIZER}", content='');
        CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)"""
    ],
)


def entries(texts: Iterable[str], weights: Iterable[float], usual_length: float) -> str:
    """A stem and its tier for each prominent word. The more prominent sorts first."""
    fields = [_WORD.findall(text) for text in texts]
    _learn(set().union(*fields))
    counts: Counter[Any] = Counter()
    for words, weight in zip(fields, weights, strict=True):
        stems = map(_stems.get, words, words)
        # Counting plain items is several times as quick, and most words are in such a field.
        counts.update(
            stems if weight == 1 else {it: n * weight for it, n in Counter(stems).items()}
        )
    least = LEAST * (0.25 + 0.75 * sum(map(len, fields)) / usual_length)
    tiers = {
        count: f"_{max(_TIERS - int(math.log(count / least, _STEP)), 0):02}"
        for count in {*counts.values()}
        if count >= least
    }
    return " ".join([stem + tiers[count] for stem, count in counts.items() if count >= least])


def ceiling(entry: str) -> float:
    """The prominence that no word with this entry exceeds."""
    tier = int(entry[-2:])
    return LEAST * _STEP ** (_TIERS - tier + 1) if tier else math.inf


def stem_of(word: str) -> str:
    _learn({word})
    return _stems.get(word, word)


def _learn(words: set[str]) -> None:
    """Ask the tokenizer for the stems of new words. A score counts `fired` and `firing` as one."""
    if len(_stems) > _STEMS_KEPT:
        _stems.clear()
    # The stemmer changes only the endings of English words.
    if new := [word for word in words.difference(_stems) if word.isascii() and word[-1] > "9"]:
        with _stemmer.writing() as connection:
            connection.execute("INSERT INTO words (rowid, text) VALUES (1, ?)", [" ".join(new)])
            found = connection.execute("SELECT offset, term FROM stems")
            _stems.update({new[at]: stem for at, stem in found})
            connection.execute("INSERT INTO words (words) VALUES ('delete-all')")
