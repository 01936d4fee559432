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
    direction: Literal["increase", "decrease", "stable"]
    reason: str


class Hypothesis(BaseModel):
    id: str
    statement: str
    status: Literal["active", "strengthening", "weakening", "revised"] = "active"
    confidence: float = Field(default=0.5, description="(1 + for) / (2 + for + against)")
    supporting_evidence: list[str] = Field(
        default=[], description="Thoughts that return to its words."
    )
    contradicting_evidence: list[str] = Field(
        default=[], description="Revisions, and rival branches."
    )
    next_validation_step: str | None
    last_updated_thought: int
    last_confidence_update: Update

    def weigh(self, step: Step, reason: str, is_for: bool) -> None:
        (self.supporting_evidence if is_for else self.contradicting_evidence).append(reason)
        support, against = len(self.supporting_evidence), len(self.contradicting_evidence)
        before, self.confidence = self.confidence, round((1 + support) / (2 + support + against), 3)
        if self.status != "revised":
            self.status = "strengthening" if is_for else "weakening"
        self.last_updated_thought = step.thought_number
        self.last_confidence_update = Update(
            previous_confidence=before,
            current_confidence=self.confidence,
            delta=round(self.confidence - before, 3),
            direction="increase" if is_for else "decrease",
            reason=reason,
        )


def ledger(steps: list[Step]) -> list[Hypothesis]:
    opened: list[tuple[Step, Hypothesis]] = []
    subject_of: dict[str, Hypothesis] = {}
    for at, step in enumerate(steps):
        earlier, name = steps[:at], str(step)
        forks = bool(step.branch_id) and all(each.branch_id != step.branch_id for each in earlier)
        if revised := numbered(earlier, step.revises_thought):
            entry = subject_of[revised.id]
            entry.weigh(step, f"Revision of {revised}, in {name}.", is_for=False)
            if any(opener is revised for opener, _ in opened):
                entry.status, entry.next_validation_step = "revised", None
        elif forks and (origin := numbered(earlier, step.branch_from_thought)):
            subject_of[origin.id].weigh(step, f"An alternative, in {name}.", is_for=False)
        standing = [(step.overlap(opener), h) for opener, h in opened if h.status != "revised"]
        likeness, nearest = max(standing, key=lambda pair: pair[0], default=(0, None))
        if nearest and likeness >= RELATED and not (revised or forks):
            nearest.weigh(step, f"Taken up again in {name}.", is_for=True)
        else:
            opened.append((step, nearest := _opened_by(step)))
        subject_of[step.id] = nearest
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
