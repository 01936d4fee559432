"""The hypothesis ledger: each subject that a chain of thoughts opens, and what became of it."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from ...search.overlap import RELATED
from .chains import Step, numbered

_STATEMENT_LENGTH = 300


class Update(BaseModel):
    previous_confidence: float
    current_confidence: float
    delta: float
    direction: Literal["decrease", "stable"]
    reason: str


class Hypothesis(BaseModel):
    id: str
    statement: str
    status: Literal["active", "weakening", "revised"] = "active"
    confidence: float = Field(default=0.5, description="1 / (2 + what counts against it)")
    related_thoughts: list[str] = Field(
        default=[], description="They share its words, and may agree with it or deny it."
    )
    supporting_evidence: list[str] = Field(
        default=[], description="Always empty, since shared words cannot show support."
    )
    contradicting_evidence: list[str] = Field(
        default=[], description="Revisions, and rival branches."
    )
    next_validation_step: str | None
    last_updated_thought: int
    last_confidence_update: Update

    def relate(self, step: Step) -> None:
        self.related_thoughts.append(str(step))
        self._update(step, f"It is related to {step}, which may agree with it or not.")

    def weaken(self, step: Step, reason: str) -> None:
        self.contradicting_evidence.append(reason)
        if self.status != "revised":
            self.status = "weakening"
        self._update(step, reason)

    def _update(self, step: Step, reason: str) -> None:
        before = self.confidence
        self.confidence = round(1 / (2 + len(self.contradicting_evidence)), 3)
        self.last_updated_thought = step.thought_number
        self.last_confidence_update = Update(
            previous_confidence=before,
            current_confidence=self.confidence,
            delta=round(self.confidence - before, 3),
            direction="stable" if self.confidence == before else "decrease",
            reason=reason,
        )


def ledger(steps: list[Step]) -> list[Hypothesis]:
    opened: list[tuple[Step, Hypothesis]] = []
    for at, step in enumerate(steps):
        earlier, name = steps[:at], str(step)
        forks = bool(step.branch_id) and all(each.branch_id != step.branch_id for each in earlier)
        # A step that is merely related to a hypothesis may deny it, so only its opener counts.
        left = numbered(
            earlier, step.revises_thought or (step.branch_from_thought if forks else None)
        )
        for opener, entry in opened:
            if opener is left and step.revises_thought:
                entry.weaken(step, f"Revision of {left}, in {name}.")
                entry.status, entry.next_validation_step = "revised", None
            elif opener is left:
                entry.weaken(step, f"An alternative, in {name}.")
        standing = [(step.overlap(opener), h) for opener, h in opened if h.status != "revised"]
        likeness, nearest = max(standing, key=lambda pair: pair[0], default=(0, None))
        if nearest and likeness >= RELATED and not (step.revises_thought or forks):
            nearest.relate(step)
        else:
            opened.append((step, _opened_by(step)))
    return [hypothesis for _, hypothesis in opened]


def _opened_by(step: Step) -> Hypothesis:
    is_long = len(step.thought) > _STATEMENT_LENGTH
    return Hypothesis(
        id=step.id,
        statement=step.thought[:_STATEMENT_LENGTH] + "…" * is_long,
        next_validation_step=f"Look for an observation that would refute {step}.",
        last_updated_thought=step.thought_number,
        last_confidence_update=Update(
            previous_confidence=0.5,
            current_confidence=0.5,
            delta=0,
            direction="stable",
            reason=f"Opened in {step}.",
        ),
    )
