"""Which documents dwell on a word.

FTS5 scores every match, so a word that is everywhere takes time in step with the index. A second,
small index holds each document's prominent words by tier, and says which matches are worth scoring.
"""

from __future__ import annotations

import bisect
import re
from collections import Counter
from collections.abc import Iterable

#: A column for each, from the least prominent up.
TIERS = ("tier1", "tier2", "tier3", "tier4", "tier5", "tier6")
_THRESHOLDS = (1.5, 2.5, 4, 7, 12, 20)
_USUAL_LENGTH = 200
_WORD = re.compile(r"[^\W_]+")


def by_tier(texts: Iterable[str], weights: Iterable[float]) -> list[str]:
    """The words of each tier, by weighted count for the document's length, as in BM25."""
    counts: dict[str, float] = {}
    length = 0
    for text, weight in zip(texts, weights, strict=True):
        words = _WORD.findall(text)
        length += len(words)
        for word, count in Counter(words).items():
            counts[word] = counts.get(word, 0) + count * weight
    bounds = [threshold * (0.25 + 0.75 * length / _USUAL_LENGTH) for threshold in _THRESHOLDS]
    tiers: list[list[str]] = [[] for _ in TIERS]
    for word, weighted in counts.items():
        if weighted >= bounds[0]:
            tiers[bisect.bisect_right(bounds, weighted) - 1].append(word)
    return [" ".join(words) for words in tiers]
