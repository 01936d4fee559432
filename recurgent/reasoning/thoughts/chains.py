"""Numbered thoughts, as map-think-do takes them, kept in the thought store."""

from __future__ import annotations

import functools
from typing import Literal

from pydantic import BaseModel

from ...search.overlap import RELATED, overlap, stems
from ...tools import ToolError
from ..records import database
from . import store
from .tables import THOUGHTS

#: The highest thought number, and how many thoughts are held in view.
LONGEST = 20

Stage = Literal["exploration", "validation", "revision", "branching", "convergence"]


class Step(BaseModel):
    thought: str
    thought_number: int
    total_thoughts: int
    next_thought_needed: bool
    revises_thought: int | None = None
    branch_from_thought: int | None = None
    branch_id: str | None = None
    needs_more_thoughts: bool = False
    #: In the thought store.
    id: str = ""

    @functools.cached_property
    def words(self) -> dict[str, str]:
        return stems(self.thought)

    @property
    def departs(self) -> bool:
        return bool(self.revises_thought or self.branch_id)

    @property
    def ends(self) -> bool:
        return not (self.next_thought_needed or self.needs_more_thoughts)

    def overlap(self, other: Step) -> float:
        return overlap(self.words.keys(), other.words.keys())

    def __str__(self) -> str:
        return f"thought {self.thought_number}" + (f" of {self.branch_id}" * bool(self.branch_id))


def extend(session_id: str, step: Step) -> list[Step]:
    """Record `step`, and give the session's latest steps, which end with it."""
    with database().writing():
        held = _held(session_id)
        earlier = current([*held, step])[:-1]
        if step.revises_thought:
            parent = _required(earlier, "revises_thought", step.revises_thought)
        elif step.branch_from_thought:
            parent = _required(earlier, "branch_from_thought", step.branch_from_thought)
        else:
            parent = None
        same_line = [each for each in earlier if each.branch_id == step.branch_id]
        if same_line and not step.revises_thought:
            parent = same_line[-1]
        step.id = store.record(
            step.thought,
            "linear",
            branch_id=f"{session_id}/{step.branch_id}"[:100] if step.branch_id else session_id,
            parent_id=parent.id if parent else None,
            type="map-think-do",
            metadata=step.model_dump(exclude={"thought", "id"}, exclude_defaults=True),
            predicts=False,
        ).id
    return [*held, step][-LONGEST:]


def _held(session_id: str) -> list[Step]:
    # "0" follows "/", so the range holds the session's branches.
    clause = """WHERE number IN (SELECT number FROM thoughts
        WHERE branch_id = ?1 OR branch_id > ?1 || '/' AND branch_id < ?1 || '0'
        ORDER BY +number DESC LIMIT ?2) ORDER BY number"""
    return [
        Step.model_validate(thought.metadata | {"thought": thought.content, "id": thought.id})
        for thought in THOUGHTS.select(clause, [session_id, LONGEST])
        if "thought_number" in thought.metadata
    ]


def current(steps: list[Step]) -> list[Step]:
    """The steps of the latest problem. A thought 1 begins one, unless it revises or branches."""
    starts = [at for at, step in enumerate(steps) if step.thought_number == 1 and not step.departs]
    return steps[starts[-1] :] if starts else steps


def numbered(steps: list[Step], number: int | None) -> Step | None:
    """The newest with that number."""
    return next((step for step in reversed(steps) if step.thought_number == number), None)


def _required(steps: list[Step], field: str, number: int) -> Step:
    if step := numbered(steps, number):
        return step
    numbers = ", ".join(map(str, sorted({step.thought_number for step in steps}))) or "none"
    raise ToolError(
        "THOUGHT_NOT_FOUND",
        f"`{field}`: There is no thought {number}. So far there are: {numbers}.",
    )


def stage(steps: list[Step]) -> tuple[Stage, str]:
    """The stage of the last step, and the reason for it."""
    *earlier, step = steps
    if step.revises_thought:
        return "revision", f"It revises thought {step.revises_thought}."
    if step.branch_id and all(each.branch_id != step.branch_id for each in earlier):
        return "branching", f"It opens the branch {step.branch_id}."
    if step.ends:
        return "convergence", "It asks for no further thought."
    nearest = max(earlier, key=step.overlap, default=None)
    if nearest and step.overlap(nearest) >= RELATED:
        return "validation", f"It returns to the words of {nearest}."
    return "exploration", "Its words are mostly new."
