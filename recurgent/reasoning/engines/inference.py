"""Exact inference over discrete variables, by eliminating them one at a time."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from ...errors import UsageError

ROW_LIMIT, WORK_LIMIT = 200_000, 5_000_000


class Factor(NamedTuple):
    """A weight for each combination of some variables' values."""

    variables: tuple[Hashable, ...]
    #: Rows of weight zero are left out.
    rows: Mapping[tuple[float, ...], float]


class TooDense(UsageError):
    """Exact inference would take too large a table, or too much work."""


class Work:
    """Counts the rows that one inference computes. A clock would refuse more on a busy machine."""

    def __init__(self, share: float = 1) -> None:
        self._left = WORK_LIMIT * share

    def spend(self, rows: int) -> None:
        self._left -= rows
        if self._left < 0:
            raise _too_dense()


class _Elimination(NamedTuple):
    """The step that removed one variable, which the pass back needs again."""

    variable: Hashable
    #: The product of all that held the variable, and that product summed over it.
    product: Factor
    summed: Factor


def marginals(factors: Sequence[Factor], work: Work) -> dict[Hashable, dict[float, float]]:
    """Each variable's distribution under the product of the factors. Empty if that is all zero.

    One pass eliminates the variables, and one pass back tells each what the later ones learned.
    """
    eliminations = _eliminate(factors, work)
    if not all(each.summed.rows for each in eliminations):
        return {}
    place = {each.variable: at for at, each in enumerate(eliminations)}
    beliefs: dict[Hashable, Factor] = {}
    for variable, product, summed in reversed(eliminations):
        if summed.variables:
            # What was summed here went to the first of its variables to be eliminated.
            receiver = beliefs[min(summed.variables, key=place.__getitem__)]
            work.spend(len(receiver.rows))
            later = _summed_onto(receiver, summed.variables).rows
            news = {row: weight / summed.rows[row] for row, weight in later.items()}
            product = _multiply(product, Factor(summed.variables, news), work)
        beliefs[variable] = product
    found = {}
    for variable, belief in beliefs.items():
        rows = _summed_onto(belief, (variable,)).rows
        total = math.fsum(rows.values())
        found[variable] = {value: weight / total for (value,), weight in rows.items()}
    return found


def _eliminate(factors: Sequence[Factor], work: Work) -> list[_Elimination]:
    """The variable with the fewest neighbours goes first."""
    pool = dict(enumerate(factors))
    holders: dict[Hashable, set[int]] = defaultdict(set)
    for number, factor in pool.items():
        for variable in factor.variables:
            holders[variable].add(number)

    def cost(variable: Hashable) -> int:
        return len({each for number in holders[variable] for each in pool[number].variables})

    costs, done = {variable: cost(variable) for variable in holders}, []
    while costs:
        del costs[variable := min(costs, key=costs.__getitem__)]
        numbers = holders.pop(variable)
        held = (pool.pop(number) for number in sorted(numbers))
        product = functools.reduce(lambda left, right: _multiply(left, right, work), held)
        others = tuple(each for each in product.variables if each != variable)
        pool[min(numbers)] = summed = _summed_onto(product, others)
        for neighbour in others:
            holders[neighbour] = holders[neighbour] - numbers | {min(numbers)}
        costs |= {each: cost(each) for each in others}
        done.append(_Elimination(variable, product, summed))
    return done


def _multiply(left: Factor, right: Factor, work: Work) -> Factor:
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
    work.spend(len(left.rows) + len(right.rows) + len(rows))
    return Factor((*left.variables, *(right.variables[at] for at in new)), rows)


def _summed_onto(factor: Factor, variables: tuple[Hashable, ...]) -> Factor:
    places = [*map(factor.variables.index, variables)]
    rows: dict[tuple[float, ...], float] = defaultdict(float)
    for row, weight in factor.rows.items():
        rows[tuple(row[at] for at in places)] += weight
    # Only proportions matter, and scaling keeps much evidence from underflowing.
    largest = max(rows.values(), default=0)
    return Factor(variables, {row: weight / largest for row, weight in rows.items() if weight})


def _too_dense() -> TooDense:
    return TooDense(
        f"The model is too densely connected for exact inference within {ROW_LIMIT:,} rows a "
        f"table and {WORK_LIMIT:,} in all. Remove some links or variables."
    )
