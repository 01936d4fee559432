"""Chooses the items that the model labels, and learns from them."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from . import bounds
from .bounds import Threshold
from .classifier import Classifier, counts_of, features_of, rarity_in

#: Gives the model's label for the item at each position, or None where it gave none.
Ask = Callable[[Sequence[int]], list[str | None]]

MOST_LABELS = 500

_RANDOM_ITEMS, _SMALLEST_ROUND, _GROWTH = 200, 100, 0.25
# Training looks at no more than this, so that its time and memory do not grow with the input.
_MOST_ITEMS, _MOST_CHARACTERS = 20_000, 10_000_000
# The check takes this share of the items, within what is worth so many expected errors.
_SHARE_CHECKED, _ERRORS_CHECKED = 0.07, (6, 40)


class Learned(NamedTuple):
    """A classifier with its threshold, or the reason why none could be learned."""

    classifier: Classifier | None = None
    threshold: Threshold = Threshold()
    #: Why there is no classifier, if there is none.
    obstacle: str = ""


def learn(texts: Sequence[str], ask: Ask, agreement: float) -> Learned:
    """Train and check a classifier. It chooses the same items in each run, so a cache serves."""
    count = min(_size_of_check(len(texts), agreement), len(texts) // 2)
    if (allowed := bounds.errors_allowed(count, agreement)) < 0:
        needed = 2 * bounds.items_needed(agreement)
        return Learned(obstacle=f"showing an agreement of {agreement:g} takes {needed:,} items")
    order = random.Random(0).sample(range(len(texts)), min(len(texts), count + _MOST_ITEMS))
    checked, pool = order[:count], order[count:]
    sizes = np.cumsum([min(len(texts[at]), 10_000) for at in pool])
    pool = pool[: int(np.searchsorted(sizes, _MOST_CHARACTERS))]
    classifier, seen = _train(
        [texts[at] for at in pool], lambda rows: ask([pool[row] for row in rows]), allowed / count
    )
    if not classifier:
        return Learned(obstacle="the answers were all alike, or hardly any were")
    sample, labels = [texts[at] for at in checked], ask(checked)
    guesses, leads = classifier.guess_texts(sample)
    threshold = bounds.threshold_for(agreement, guesses, leads, labels)
    # To recall a text that recurs is no learning, so only new ones count against chance.
    new = [*{text: at for at, text in enumerate(sample) if text not in seen}.values()]
    has_learned = bounds.beats_chance([guesses[at] for at in new], [labels[at] for at in new])
    if threshold.lead == math.inf or not has_learned:
        return Learned(obstacle="its answers could not be told from the items' words")
    return Learned(classifier, threshold)


def _size_of_check(items: int, agreement: float) -> int:
    fewest, most = (math.ceil(errors / (1 - agreement)) for errors in _ERRORS_CHECKED)
    about = min(max(fewest, min(int(_SHARE_CHECKED * items), most)), items)
    # A sample is worth most at a size that has just allowed one more error.
    return bounds.items_needed(agreement, bounds.errors_allowed(about, agreement) + 1)


def _train(texts: list[str], ask: Ask, tolerated: float) -> tuple[Classifier | None, set[str]]:
    """A classifier, and the texts that it was trained on.

    Each round asks about the least sure items, which the model would get anyway. The rounds end
    once most of those were guessed right, and the mistakes were few beside the `tolerated` share.
    """
    counts = counts_of(texts)
    rarity = rarity_in(counts)
    features, labels = features_of(counts, rarity), dict[int, str | None]()
    asked, guesses = [*range(min(len(texts), _RANDOM_ITEMS))], None
    while True:
        labels.update(zip(asked, ask(asked), strict=True))
        known = {row: label for row, label in labels.items() if label}
        seen, classifier = features[[*known]], None
        if seen.nnz and 2 <= len({*known.values()}) <= MOST_LABELS:
            classifier = Classifier.fit(seen, [*known.values()], rarity)
        rest = [row for row in range(len(texts)) if row not in labels]
        mistakes = sum(guesses[row] != labels[row] for row in asked) if guesses else math.inf
        if not rest or mistakes <= min(len(asked) / 4, tolerated * len(texts) / 2):
            return classifier, {texts[row] for row in known}
        guesses, leads = classifier.guess(features) if classifier else (None, np.zeros(len(texts)))
        size = max(_SMALLEST_ROUND, int(_GROWTH * len(labels)))
        asked = sorted(rest, key=leads.__getitem__)[:size]
