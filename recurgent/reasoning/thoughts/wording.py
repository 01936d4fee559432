"""How alike two texts are in their words, which says nothing of whether they agree."""

from __future__ import annotations

import math
from collections.abc import Set

from ...search.words import STOP_WORDS, fold, parts, spaced

#: The overlap from which two thoughts count as being on one subject.
RELATED = 0.3
_CHARACTERS_READ, _STEM = 2000, 5


def telling(text: str) -> dict[str, str]:
    """The words of the text's opening that are not stop words, by their first letters."""
    pieces = spaced(fold(text[:_CHARACTERS_READ])).split()
    words = parts(" ".join(piece for piece in pieces if piece not in STOP_WORDS))
    return {
        word.removesuffix("s")[:_STEM]: word
        for word in words
        if word not in STOP_WORDS and word != "s"
    }


def overlap(some: Set[str], others: Set[str]) -> float:
    """The cosine of two sets of words: 0 if they share none, 1 if they are the same."""
    return len(some & others) / math.sqrt(len(some) * len(others) or 1)
