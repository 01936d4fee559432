"""Chooses the items that the model labels, and learns from them."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from . import bounds
from .bounds import Threshold
from .classifier import Classifier, counts_of, features_of, rarity_in

#: Gives the model's label for the item at each position, or None where it gave none.
Ask = Callable[[Sequence[int]], list[str | None]]

MOST_LABELS = 500

_FIRST_ROUND, _GROWTH = 100, 0.25
# Training looks at no more than this, so that its time and memory do not grow with the input.
_MOST_ITEMS, _MOST_CHARACTERS = 20_000, 10_000_000
# The check takes this share of the items, within what is worth so many expected errors.
_SHARE_CHECKED, _ERRORS_CHECKED = 0.07, (6, 40)


class Learned(NamedTuple):
    classifier: Classifier | None = None
    threshold: Threshold = Threshold()
    #: Why there is no classifier, if there is none.
    obstacle: str = ""


def learn(texts: Sequence[str], ask: Ask, agreement: float) -> Learned:
    """The same texts and answers give the same choices, so a cache can replay a run."""
    fewest, most = (math.ceil(errors / (1 - agreement)) for errors in _ERRORS_CHECKED)
    count = min(max(fewest, min(int(_SHARE_CHECKED * len(texts)), most)), len(texts))
    # A sample is worth most at a size that has just allowed one more error.
    count = min(
        bounds.items_needed(agreement, bounds.errors_allowed(count, agreement) + 1), len(texts) // 2
    )
    if (allowed := bounds.errors_allowed(count, agreement)) < 0:
        needed = 2 * bounds.items_needed(agreement)
        return Learned(obstacle=f"showing an agreement of {agreement:g} takes {needed:,} items")
    order = random.Random(0).sample(range(len(texts)), min(len(texts), count + _MOST_ITEMS))
    checked, pool = order[:count], order[count:]
    sizes = np.cumsum([min(len(texts[at]), 10_000) for at in pool])
    pool = pool[: int(np.searchsorted(sizes, _MOST_CHARACTERS))]
    seen: set[str] = set()

    def ask_to_train(rows: Sequence[int]) -> list[str | None]:
        seen.update(texts[pool[row]] for row in rows)
        return ask([pool[row] for row in rows])

    if not (classifier := _train([texts[at] for at in pool], ask_to_train, allowed / count)):
        return Learned(obstacle="the answers were all alike, or hardly any were")
    guesses, leads = classifier.guess_texts([texts[at] for at in checked])
    threshold = bounds.threshold_for(agreement, guesses, leads, labels := ask(checked))
    sample = [*zip((texts[at] for at in checked), guesses, labels, strict=True)]
    if threshold.lead == math.inf or not _has_learned(sample, seen):
        return Learned(obstacle="its answers could not be told from the items' words")
    return Learned(classifier, threshold)


def _has_learned(sample: Iterable[tuple[str, str, str | None]], seen: set[str]) -> bool:
    """Whether the guesses for texts that are new beat chance. To recall a text is no learning."""
    new = {text: (guess, label) for text, guess, label in sample if text not in seen}.values()
    return bounds.beats_chance([guess for guess, _ in new], [label for _, label in new])


def _train(texts: list[str], ask: Ask, tolerated: float) -> Classifier | None:
    """Each round asks about the least sure items, which the model would get anyway.

    A random sample shows how many those are. It joins the training only at the end.
    """
    counts = counts_of(texts)
    rarity = rarity_in(counts)
    features, labels = features_of(counts, rarity), dict[int, str | None]()

    def label(rows: Sequence[int]) -> None:
        labels.update(zip(rows, ask(rows), strict=True))

    def fit(first_row: int) -> Classifier | None:
        known = {row: it for row, it in labels.items() if it is not None and row >= first_row}
        kinds, rows = len({*known.values()}), features[[*known]]
        if not (rows.nnz and 2 <= kinds <= MOST_LABELS):
            return None
        return Classifier.fit(rows, [*known.values()], rarity)

    sample = min(len(texts) // 3, max(2 * _FIRST_ROUND, len(texts) // 30))
    label(range(min(len(texts), sample + _FIRST_ROUND)))
    mistakes = math.inf
    while rest := [row for row in range(len(texts)) if row not in labels]:
        size = max(_FIRST_ROUND, int(_GROWTH * (len(labels) - sample)))
        if not (classifier := fit(sample)):
            label(rest[:size])
            continue
        guesses, leads = classifier.guess(features)
        truth = [labels[row] for row in range(sample)]
        seen = {texts[row] for row in labels if row >= sample}
        # The sample is small and may be lucky, so the last round must have found few mistakes too.
        is_settled = mistakes <= tolerated * len(texts) / 2
        if is_settled and _has_learned(zip(texts, guesses, truth, strict=False), seen):
            errors = int(tolerated * sample)
            lead = bounds.lead_allowing(errors, guesses[:sample], leads[:sample], truth)
            if np.sum(leads[rest] <= lead) < size:
                break
        label(asked := sorted(rest, key=leads.__getitem__)[:size])
        mistakes = sum(guesses[row] != labels[row] for row in asked)
    return fit(0)
