"""Weighted sums, and how far their inputs can move before the answer does."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from ...errors import UsageError
from .equations import Equation

_EQUAL = 1e-9
_STEPS = 100


@dataclass(frozen=True)
class Flip:
    """The nearest weight of one criterion at which another option draws level."""

    criterion: str
    weight: float
    new_weight: float
    new_winner: str

    @property
    def distance(self) -> float:
        return abs(self.new_weight - self.weight)


@dataclass(frozen=True)
class Choice:
    """The outcome of a decision, and how firmly it stands."""

    weights: dict[str, float]
    totals: dict[str, float]
    #: Several in a tie.
    winners: list[str]
    #: Each option that others match on every criterion and beat on one, with those others.
    dominated: dict[str, list[str]]
    #: The smallest change first. The other weights keep their proportions. None in a tie.
    flips: list[Flip]


@dataclass(frozen=True)
class Swing:
    """The least and the most that an expression comes to, as one input crosses its range."""

    name: str
    lowest: float
    highest: float


def decide(scores: Mapping[str, Mapping[str, float]], weights: Mapping[str, float]) -> Choice:
    """`scores` is by option, then by criterion. Higher is better."""
    if (
        not scores
        or min(weights.values(), default=0) < 0
        or not 0 < sum(weights.values()) < math.inf
    ):
        raise UsageError("A decision needs an option, no negative weight, and one above 0.")
    for option, row in scores.items():
        for criterion in sorted(row.keys() - weights.keys()):
            raise UsageError(
                f"`{option}` scores `{criterion}`. The criteria: {', '.join(weights)}."
            )
        if gaps := ", ".join(f"`{criterion}`" for criterion in weights if criterion not in row):
            raise UsageError(
                f"`{option}` has no score for {gaps}. Score every option on every criterion, or "
                "have make-decision fill the gaps with `estimate_scores`."
            )
    shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    table = {option: {c: row[c] for c in shares} for option, row in scores.items()}
    totals = {
        option: math.fsum(shares[c] * row[c] for c in shares) for option, row in table.items()
    }
    winners = [option for option in totals if totals[option] > max(totals.values()) - _EQUAL]
    dominated: dict[str, list[str]] = {}
    for worse, better in itertools.permutations(table, 2):
        leads = [table[better][c] - table[worse][c] for c in shares]
        if min(leads) > -_EQUAL and max(leads) > _EQUAL:
            dominated.setdefault(worse, []).append(better)
    found = (_flip(table, shares, totals, winners[0], c) for c in shares if len(winners) == 1)
    flips = sorted(filter(None, found), key=lambda flip: flip.distance)
    return Choice(shares, totals, winners, dominated, flips)


def swings(
    expression: str, ranges: Mapping[str, tuple[float, float, float]]
) -> tuple[float, list[Swing]]:
    """The value at the bases of ranges given as (low, base, high), and each swing, widest first.

    One input moves at a time, in a hundred steps, so a peak inside a range is not missed.
    """
    equation = Equation(expression)
    equation.require_names(ranges, "the ranges")
    bases = {name: base for name, (_, base, _) in ranges.items()}
    found = []
    for name, (low, base, high) in ranges.items():
        if not low <= base <= high:
            raise UsageError(f"The range of `{name}` must run from low, through base, to high.")
        points = [base, high, *(low + (high - low) * step / _STEPS for step in range(_STEPS))]
        results = [equation(bases | {name: point}) for point in points]
        found.append(Swing(name, min(results), max(results)))
    return equation(bases), sorted(found, key=lambda swing: swing.lowest - swing.highest)


def _flip(
    table: Mapping[str, Mapping[str, float]],
    shares: Mapping[str, float],
    totals: Mapping[str, float],
    winner: str,
    criterion: str,
) -> Flip | None:
    weight, flips = shares[criterion], []
    for rival in table if weight < 1 else ():
        # The winner's lead is a line in the weight, from `without` at 0 to `alone` at 1.
        alone = table[winner][criterion] - table[rival][criterion]
        without = (totals[winner] - totals[rival] - weight * alone) / (1 - weight)
        if min(alone, without) < -_EQUAL:
            flips.append(Flip(criterion, weight, without / (without - alone), rival))
    return min(flips, key=lambda flip: flip.distance, default=None)
