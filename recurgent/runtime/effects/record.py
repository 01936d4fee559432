"""The steps that a call has taken on the host, and which of them a new attempt has yet to reach."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

#: A record keeps this many steps, and about this many bytes of their arguments and results.
STEP_LIMIT, BYTE_LIMIT = 10_000, 64 * 2**20

_STEPS_NAMED = 20
_positions = itertools.count()


@dataclass(eq=False)
class Step:
    """One call of a tool or a real method, one HTTP request, or one question to a model."""

    #: Steps with the same key ask for the same thing.
    key: str
    name: str
    #: Gives it as source, without secrets.
    describe: Callable[[], str]
    #: Whether it may change something, so that it must not be taken twice.
    is_effect: bool
    #: Whether one of a program's threads took it, so that its place in the order is chance.
    is_parallel: bool
    size: int = 0
    #: How it ended. None while it is under way, or if no later attempt can be given the same.
    outcome: Any = None
    position: int = field(default_factory=_positions.__next__)


class Record:
    """The steps of one call and its children. Callers hold `mutex` while they change it."""

    #: Set once something has happened that no step stands for, such as the writing of a file.
    has_gap = False

    def __init__(self) -> None:
        #: The steps that the present attempt has taken or been answered from.
        self._taken: list[Step] = []
        self._size = 0
        #: The steps of earlier attempts that the present one has not reached, by key.
        self._earlier: dict[str, deque[Step]] = {}
        #: The effects among those, in order.
        self.owed: dict[Step, None] = {}
        #: What was read before this position is out of date, because an effect came after it.
        self._stale_before = 0

    @property
    def effects(self) -> list[Step]:
        return [*(step for step in self._taken if step.is_effect), *self.owed]

    @property
    def can_answer_again(self) -> bool:
        return not self.has_gap and all(step.outcome for step in self.effects)

    @property
    def has_unused(self) -> bool:
        """Whether an earlier attempt took a step that the present one has not."""
        return any(self._earlier.values())

    def has_room(self, step: Step) -> bool:
        return len(self._taken) < STEP_LIMIT and self._size + step.size <= BYTE_LIMIT

    def add(self, step: Step) -> None:
        if self.has_room(step):
            self._taken.append(step)
            self._size += step.size
        else:
            self.has_gap |= step.is_effect

    def grow(self, size: int) -> bool:
        """Count the outcome of a step, and say whether there is room for it."""
        fits = self._size + size <= BYTE_LIMIT
        self._size += size * fits
        return fits

    def rewind(self) -> None:
        """Begin another attempt, which is answered from the steps so far."""
        steps = [*self._taken, *itertools.chain(*self._earlier.values())]
        self._taken, self._size, self._earlier, self.owed, self._stale_before = [], 0, {}, {}, 0
        for step in sorted(steps, key=lambda step: step.position):
            if step.is_effect or step.outcome:
                self._earlier.setdefault(step.key, deque()).append(step)
            if step.is_effect:
                self.owed[step] = None

    def match(self, wanted: Step) -> Step | None:
        """The step of an earlier attempt that `wanted` repeats, if it is that one's turn."""
        same = self._earlier.get(wanted.key)
        while same and not same[0].is_effect and same[0].position < self._stale_before:
            same.popleft()
        if not same:
            return None
        step, first = same[0], next(iter(self.owed), same[0])
        is_in_turn = step.position <= first.position or not step.is_effect
        if not (is_in_turn or wanted.is_parallel or step.is_parallel or first.is_parallel):
            return None
        same.popleft()
        if step.is_effect:
            del self.owed[step]
            self.outdate_reads(step)
        return step

    def outdate_reads(self, effect: Step) -> None:
        if not effect.is_parallel:
            self._stale_before = max(self._stale_before, effect.position)


def listed(steps: list[Step], with_values: bool = True) -> str:
    shown = [step.describe() if with_values else step.name for step in steps[:_STEPS_NAMED]]
    more = len(steps) - len(shown)
    return "; ".join(shown + [f"and {more:,} more"] * bool(more))
