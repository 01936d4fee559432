"""Bayes' rule."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...errors import UsageError

_ROUNDING = 1e-9


def update(
    prior: float,
    likelihood: float,
    evidence_prob: float | None = None,
    likelihood_if_false: float | None = None,
) -> float:
    """P(H|E), from P(H), P(E|H), and P(E) or P(E|not H)."""
    given = [number for number in (evidence_prob, likelihood_if_false) if number is not None]
    require_probabilities(prior, likelihood, *given)
    joint = prior * likelihood
    if likelihood_if_false is not None:
        implied = joint + (1 - prior) * likelihood_if_false
        if evidence_prob is not None and not math.isclose(evidence_prob, implied, rel_tol=1e-3):
            raise UsageError(
                "These numbers cannot all be true: the prior and the two likelihoods make "
                f"`evidence_prob` {implied:.6g}, not {evidence_prob:g}. Leave one out."
            )
        evidence_prob = implied
    if evidence_prob is None:
        raise UsageError("An update needs `evidence_prob` or `likelihood_if_false`.")
    if not joint - _ROUNDING <= evidence_prob <= joint + 1 - prior + _ROUNDING:
        raise UsageError(
            f"These numbers cannot all be true: with a prior of {prior:g} and a likelihood of "
            f"{likelihood:g}, `evidence_prob` lies between {joint:.6g} and "
            f"{joint + 1 - prior:.6g}, not at {evidence_prob:g}."
        )
    if evidence_prob == 0:
        raise UsageError("By these numbers the evidence is impossible, so it cannot be weighed.")
    return min(joint / evidence_prob, 1.0)


def all_of(probabilities: Sequence[float]) -> float:
    """The chance that all of some independent events happen."""
    require_probabilities(*probabilities)
    return math.prod(probabilities)


def any_of(probabilities: Sequence[float]) -> float:
    """The chance that at least one of some independent events happens."""
    return 1 - all_of([1 - probability for probability in probabilities])


def posteriors(priors: Sequence[float], likelihoods: Sequence[Sequence[float]]) -> list[float]:
    """The chance of each hypothesis after independent observations, if exactly one is true."""
    logarithms = []
    for prior, row in zip(priors, likelihoods, strict=True):
        require_probabilities(prior, *row)
        # Logarithms are added, because a product of a hundred small factors underflows.
        logarithms.append(sum(map(math.log, [prior, *row])) if all([prior, *row]) else -math.inf)
    if (best := max(logarithms, default=-math.inf)) == -math.inf:
        raise UsageError(
            "By these numbers no hypothesis allows the observations. Add one that does."
        )
    weights = [math.exp(logarithm - best) for logarithm in logarithms]
    return [weight / sum(weights) for weight in weights]


def discounted(
    priors: Sequence[float], likelihoods: Sequence[float], confidence: float
) -> list[float]:
    """Each hypothesis's likelihood of an observation that is only so sure.

    They move the priors the share `confidence` of the way to the posteriors, by Jeffrey's rule.
    """
    joint = math.fsum(prior * each for prior, each in zip(priors, likelihoods, strict=True))
    usual = joint / sum(priors) if joint else 1
    return [confidence * each + (1 - confidence) * usual for each in likelihoods]


def require_probabilities(*numbers: object) -> None:
    for number in numbers:
        if not (isinstance(number, int | float) and 0 <= number <= 1):
            raise UsageError(f"A probability is a number from 0 to 1, not {str(number)[:50]}.")
