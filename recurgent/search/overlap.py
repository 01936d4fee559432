"""How alike two texts are in their words, which says nothing of whether they agree."""

from __future__ import annotations

import math
from collections.abc import Set

from .words import STOP_WORDS, fold, parts, spaced

#: The overlap from which two texts count as being on one subject.
RELATED = 0.3
_STEM = 5


def stems(text: str, length: int = 2000) -> dict[str, str]:
    """The words in the first `length` characters, less stop words, by their first letters."""
    pieces = spaced(fold(text[:length])).split()
    words = parts(" ".join(piece for piece in pieces if piece not in STOP_WORDS))
    return {
        word.removesuffix("s")[:_STEM]: word
        for word in words
        if word not in STOP_WORDS and word != "s"
    }


def overlap(some: Set[str], others: Set[str]) -> float:
    """The cosine of two sets of words: 0 if they share none, 1 if they are the same."""
    return len(some & others) / math.sqrt(len(some) * len(others) or 1)
