"""Exact inference over discrete variables, by eliminating them one at a time."""

from __future__ import annotations

import functools
import math
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from ...errors import UsageError

ROW_LIMIT = 200_000


class Factor(NamedTuple):
    variables: tuple[Hashable, ...]
    #: Rows of weight zero are left out.
    rows: Mapping[tuple[float, ...], float]


def distribution(
    factors: Sequence[Factor], target: Hashable, deadline: float
) -> dict[float, float]:
    """Of `target`, under the product of the factors. Empty if that product is zero throughout."""
    pool = dict(enumerate(factors))
    holders: dict[Hashable, set[int]] = defaultdict(set)
    for number, factor in pool.items():
        for variable in factor.variables:
            holders[variable].add(number)

    def cost(variable: Hashable) -> int:
        return len({each for number in holders[variable] for each in pool[number].variables})

    costs = {variable: cost(variable) for variable in holders if variable != target}
    while costs:
        if time.monotonic() > deadline:
            raise _too_dense()
        del costs[variable := min(costs, key=costs.__getitem__)]
        numbers = holders.pop(variable)
        product = functools.reduce(_multiply, (pool.pop(number) for number in sorted(numbers)))
        pool[min(numbers)] = summed = _sum_out(product, variable)
        for neighbour in summed.variables:
            holders[neighbour] = holders[neighbour] - numbers | {min(numbers)}
        costs |= {each: cost(each) for each in summed.variables if each != target}
    rows = functools.reduce(_multiply, pool.values()).rows
    total = math.fsum(rows.values())
    return {value: weight / total for (value,), weight in rows.items()} if total else {}


def _multiply(left: Factor, right: Factor) -> Factor:
    shared = [at for at, variable in enumerate(right.variables) if variable in left.variables]
    new = [at for at in range(len(right.variables)) if at not in shared]
    matches = defaultdict(list)
    for row, weight in right.rows.items():
        matches[tuple(row[at] for at in shared)].append((tuple(row[at] for at in new), weight))
    places, rows = [left.variables.index(right.variables[at]) for at in shared], {}
    for row, weight in left.rows.items():
        for rest, other in matches.get(tuple(row[at] for at in places), ()):
            rows[row + rest] = weight * other
        if len(rows) > ROW_LIMIT:
            raise _too_dense()
    return Factor((*left.variables, *(right.variables[at] for at in new)), rows)


def _sum_out(factor: Factor, variable: Hashable) -> Factor:
    at = factor.variables.index(variable)
    rows: dict[tuple[float, ...], float] = defaultdict(float)
    for row, weight in factor.rows.items():
        rows[row[:at] + row[at + 1 :]] += weight
    # Only proportions matter, and scaling keeps much evidence from underflowing.
    largest = max(rows.values(), default=0) or 1
    scaled = {row: weight / largest for row, weight in rows.items()}
    return Factor(factor.variables[:at] + factor.variables[at + 1 :], scaled)


def _too_dense() -> UsageError:
    return UsageError(
        f"The model is too densely connected for exact inference within {ROW_LIMIT:,} rows a "
        "table and the time limit. Remove some links or variables."
    )
