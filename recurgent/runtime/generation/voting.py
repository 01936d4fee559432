"""Compares the results of several programs for one method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...programs.comparison import same
from ...sandbox.shared.objects import ATOMS
from ..attempts import Attempt
from ..bound_call import BoundCall
from ..execution import uses_ask
from . import trials
from .samples.choosing import choose
from .trials import FAILED

#: For each program, the index of the first that gave the same result. None is a failure.
Split = tuple[int | None, ...]

_ITEMS_COMPARED = 100


def is_same(one: Any, other: Any) -> bool:
    if one is other or (type(one) is type(other) and type(one) in ATOMS and one == other):
        return True
    return one is not FAILED and other is not FAILED and same(one, other)


def split_of(results: Sequence[Any]) -> Split:
    """How the programs divide over one item, given the result of each."""
    split: list[int | None] = []
    for own in results:
        alike = (at for at, other in enumerate(results) if is_same(own, other))
        split.append(None if own is FAILED else next(alike))
    return (*split,)


def support(split: Split, votes: Sequence[int], program: int) -> int:
    """How many votes a program's result has, its own included. A failure has none."""
    pairs = zip(split, votes, strict=True)
    return sum(n for side, n in pairs if side is not None and side == split[program])


def ranked(bound: BoundCall, attempts: list[Attempt]) -> list[Attempt]:
    """The attempts in the order of their support, on the items of a `map` or else on the call."""
    programs = [each.program for each in attempts if each.program]
    # Two answers of a model seldom agree, and each would cost a request.
    if len(programs) < 2 or any(uses_ask(program.code) for program in programs):
        return attempts
    if data := bound.call.data:
        items = [each.item for each in choose(data.survey, data.items, _ITEMS_COMPARED)]
        results = [trials.results(bound, program, items) for program in programs]
    else:
        results = [[trials.outcome(bound, program)] for program in programs]
    splits, votes = [*map(split_of, zip(*results, strict=True))], [1] * len(programs)
    scores = [sum(support(split, votes, at) for split in splits) for at in range(len(programs))]
    return [attempts[at] for at in sorted(range(len(attempts)), key=lambda at: -scores[at])]
