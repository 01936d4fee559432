"""What a mode found, and the way there."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

#: The `by` of a step whose `thought` is a program, and whose `answer` is what it computed.
PROGRAMMER = "programmer"


class Step(BaseModel):
    id: int
    parents: list[int] = Field(description="None for a first step; several for a synthesis.")
    by: str
    thought: str
    answer: str | None = Field(default=None, description="The best answer so far.")
    finished: bool = False
    score: float | None = Field(
        default=None, description="A model's estimate, or the share of the programs that agree."
    )
    objection: str | None = Field(default=None, description="A critic's, or the check's.")


class Solution(BaseModel):
    answer: str | None = Field(description="Null if no answer passed the check.")
    verified: bool | None = Field(description="Null if there was no check.")
    rests_on: Literal["check", "programs", "model"]
    basis: str = Field(description="What the answer rests on, in a sentence.")
    confidence: float | None = Field(
        description="1 or 0 by the check, and otherwise its step's score, if it has one."
    )
    mode: str
    steps: list[Step]
    conclusion: int | None = Field(description="The id of the step that gave the answer.")
    was_redone: bool = False
    trace_id: str
    model_calls: int

    def tree(self) -> str:
        """The steps, drawn. A synthesis stands under the last of its parents."""
        return "\n".join(self._below(None, ""))

    def _below(self, parent: int | None, indent: str) -> Iterator[str]:
        children = [step for step in self.steps if max(step.parents, default=None) == parent]
        for step in children:
            branch, rail = ("└─ ", "   ") if step is children[-1] else ("├─ ", "│  ")
            joins = f" of {', '.join(map(str, step.parents))}" if len(step.parents) > 1 else ""
            score = "" if step.score is None else f", {step.score:.1f}"
            heading = f"{indent}{branch}{step.id}. {step.by}{joins}{score}:"
            if step.by == PROGRAMMER:
                yield heading
                yield from (f"{indent}{rail}  {line}" for line in step.thought.splitlines())
            else:
                yield f"{heading} {_line(step.thought)}"
            if step.answer:
                mark = "★" if step.id == self.conclusion else "="
                yield f"{indent}{rail}{mark} {_line(step.answer)}"
            if step.objection:
                yield f"{indent}{rail}✗ {_line(step.objection)}"
            yield from self._below(step.id, indent + rail)

    def __str__(self) -> str:
        return "No answer passed the check." if self.answer is None else self.answer


def _line(text: str) -> str:
    return " ".join(text.split())
