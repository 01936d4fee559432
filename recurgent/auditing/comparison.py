"""The results of several programs for the same items, and the questions that would decide."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from ..programs.program import Program
from ..programs.shapes import shape_of
from ..runtime.generation.voting import Split, is_same, split_of, support
from .report import Question


@dataclass(eq=False)
class Rival:
    """A program with its result for each item, or FAILED."""

    program: Program
    results: list[Any]
    #: How often it was written.
    votes: int = 1


class Comparison:
    """Groups the items by how the programs divide over them. The first program is the reference."""

    def __init__(self, rivals: Sequence[Rival], items: Sequence[Any]) -> None:
        self.rivals, self._items = rivals, items
        self._votes = [rival.votes for rival in rivals]
        self._groups: dict[Split, list[int]] = {}
        for at, results in enumerate(zip(*(rival.results for rival in rivals), strict=True)):
            self._groups.setdefault(split_of(results), []).append(at)

    def suspects(self) -> list[int]:
        return sorted(itertools.chain(*self._disputed().values()))

    def best(self) -> Rival:
        """The program whose results have most votes. Of two that are level, the earlier."""

        def score(at: int) -> int:
            return sum(support(s, self._votes, at) * len(rows) for s, rows in self._groups.items())

        return self.rivals[max(range(len(self.rivals)), key=score)]

    def questions(self, count: int, skipped: Collection[int] = ()) -> list[int]:
        """The items to ask about, best first.

        An answer tells apart the pairs of programs that differ on its item, and so settles every
        item on which those pairs differ. When all pairs are told apart, each further kind of
        suspect follows, the largest first.
        """
        kinds = self.kinds_of_doubt(skipped)
        pairs = itertools.combinations(range(len(self.rivals)), 2)
        stakes = {pair: self._stake(*pair) for pair in pairs}
        chosen: list[int] = []

        def settled(kind: tuple[Split, Hashable]) -> tuple[int, int]:
            split = kind[0]
            return sum(n for (a, b), n in stakes.items() if split[a] != split[b]), len(kinds[kind])

        while kinds and len(chosen) < count:
            split, _ = best = max(kinds, key=settled)
            chosen.append(kinds.pop(best)[0])
            stakes = {(a, b): n for (a, b), n in stakes.items() if split[a] == split[b]}
        return chosen

    def kinds_of_doubt(self, but: Collection[int]) -> dict[tuple[Split, Hashable], list[int]]:
        """The suspects by their split and their shape, without the kinds of the items in `but`."""
        kinds: dict[tuple[Split, Hashable], list[int]] = {}
        for split, rows in self._disputed().items():
            for at in rows:
                kinds.setdefault((split, shape_of(self._items[at])), []).append(at)
        return {kind: rows for kind, rows in kinds.items() if {*but}.isdisjoint(rows)}

    def question(self, at: int, index: int) -> Question:
        """`index` is the item's place among all that the user gave."""
        split = split_of(results := [rival.results[at] for rival in self.rivals])
        votes = {side: support(split, self._votes, side) for side in split if side is not None}
        sides = sorted(votes, key=lambda side: -votes[side])
        failures = sum(self._votes) - sum(votes.values())
        answers = [results[side] for side in sides]
        return Question(index, self._items[at], answers, [*map(votes.__getitem__, sides)], failures)

    def _disputed(self) -> dict[Split, list[int]]:
        return {split: rows for split, rows in self._groups.items() if {*split} != {0}}

    def _stake(self, one: int, other: int) -> int:
        rows = sum(len(rows) for s, rows in self._groups.items() if s[one] != s[other])
        return rows * self._votes[one] * self._votes[other]


def fits(rival: Rival, answers: dict[int, Any]) -> bool:
    return all(is_same(value, rival.results[at]) for at, value in answers.items())
