"""How sure the classifier must be, so that the agreement with the model is above a bound."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

_RISK = 0.05
# How unlikely it must be that a classifier which knows nothing would have done as well.
_CHANCE = 0.001


class Threshold(NamedTuple):
    """How sure the classifier must be to answer. By default it never does."""

    #: An item is answered locally only if its best label leads by more than this.
    lead: float = math.inf
    #: A lower bound, at 95% confidence, on the share of all items that get the model's answer.
    agreement: float = 1.0


def lower_bound(errors: int, count: int) -> float:
    """Clopper and Pearson's exact bound on the share of successes."""
    return float(stats.beta.ppf(_RISK, count - errors, errors + 1)) if errors < count else 0.0


def errors_allowed(count: int, agreement: float) -> int:
    """How many of `count` items may be wrong. It is -1 if even none would not show enough."""
    return int(np.sum(stats.binom.cdf(np.arange(count), count, 1 - agreement) <= _RISK)) - 1


def items_needed(agreement: float, errors: int = 0) -> int:
    """The size of the smallest sample that shows the agreement with so many errors in it."""
    return int(stats.nbinom.ppf(1 - _RISK, errors + 1, 1 - agreement)) + errors + 1


def lead_allowing(errors: int, guesses: Sequence[str], leads: Any, labels: Sequence[Any]) -> float:
    """The lowest threshold above which at most so many guesses are wrong."""
    wrong = sorted(leads[np.array(guesses, dtype=object) != np.array(labels, dtype=object)])
    return float(wrong[-errors - 1]) if len(wrong) > errors else 0.0


def threshold_for(
    agreement: float, guesses: Sequence[str], leads: Any, labels: Sequence[Any]
) -> Threshold:
    """From a random sample that had no part in the training.

    Errors only grow as the threshold falls, so taking the lowest that passes costs no confidence.
    """
    if (allowed := errors_allowed(len(labels), agreement)) < 0:
        return Threshold()
    lead = lead_allowing(allowed, guesses, leads, labels)
    if not np.any(leads > lead):
        return Threshold()
    # The bound is for all the errors that were allowed, even if the sample had fewer.
    return Threshold(lead, lower_bound(allowed, len(labels)))


def beats_chance(guesses: Sequence[str], labels: Sequence[Any]) -> bool:
    """Whether the guesses have to do with the labels.

    Without this, random labels would be guessed for as many items as the bound tolerates, and a
    label that is rarer than the tolerated errors would simply never be given.
    """
    if not guesses:
        return False
    shares, guessed = Counter(labels), Counter(guesses)
    hits = Counter(label for label, guess in zip(labels, guesses, strict=True) if label == guess)
    chances = [
        stats.hypergeom.sf(hits[label] - 1, len(labels), shares[label], count)
        for label, count in guessed.items()
    ]
    return bool(stats.combine_pvalues(np.clip(chances, 1e-300, 1)).pvalue < _CHANCE)
