"""The `critique` group: whether thoughts hold together, and how good they are."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...tools import ToolError, tool
from ..engines import arguments
from ..fields import Id, Rated, Success, new_id
from ..judges import consult
from ..judges.answers import share
from ..judges.quotes import quoting
from ..judges.reviewer import Reviewer
from ..thoughts import store

THOUGHT_LIMIT = 10_000


def chosen(thought_id: str | None, branch_id: str | None) -> dict[str, str]:
    """One thought, or all of a branch: their texts by id, the oldest first."""
    if bool(thought_id) == bool(branch_id):
        code = "INVALID_PARAMETER" if thought_id else "MISSING_REQUIRED"
        raise ToolError(code, "Give either `thought_id` or `branch_id`.")
    found = [store.get(thought_id)] if thought_id else thoughts_of(branch_id)
    if not found:
        raise ToolError("INVALID_STATE", f"The branch {branch_id!r} has no thoughts.")
    return {thought.id: thought.content for thought in found}


def thoughts_of(branch_id: str | None, mode: str | None = None) -> list[store.Thought]:
    found = store.select(branch_id=branch_id, mode=mode, limit=THOUGHT_LIMIT + 1)
    if len(found) > THOUGHT_LIMIT:
        raise UsageError(f"That is over {THOUGHT_LIMIT:,} thoughts. Name fewer, or a branch.")
    return found[::-1]


class Validity(BaseModel):
    is_valid: bool
    reason: str
    quotes: list[str] = Field(default=[], description="The words at fault.")
    by_model: bool = Field(default=False, description="If not, the solver decided.")


@tool("validate", additive=True, judges=True, related=["think", "verify-thought"])
def validate(thought_id: Annotated[Id, "As think gave it."]) -> Validity:
    """Check that a thought is consistent and that its conclusions follow, not that it is true.
    The verdict settles the thought's prediction. Formulas and plain forms need no model.
    """
    thought = store.get(thought_id)
    validity = _solved(thought.content) or _judged(thought.content)
    store.record_validation(thought.id, validity.is_valid, validity.reason)
    return validity


def _solved(text: str) -> Validity | None:
    if not (lines := arguments.read([text])[0]):
        return None
    with suppress(arguments.Undecided):
        if clashing := arguments.conflict(lines):
            quotes = [lines[at].text for at in clashing]
            return Validity(is_valid=False, reason="It contradicts itself.", quotes=quotes)
        for flaw in arguments.flaws(lines):
            return Validity(is_valid=False, reason=flaw.explanation, quotes=[flaw.conclusion])
        if any(line.is_conclusion for line in lines):
            return Validity(is_valid=True, reason="It is consistent, and its conclusions follow.")
        if not arguments.turns_on_words(lines):
            return Validity(is_valid=True, reason="Read as logic, it holds no contradiction.")
    return None


def _judged(text: str) -> Validity:
    with quoting(text):
        verdict = consult(
            Reviewer, "validate", text, lambda reviewer: reviewer.verdict(text), Reviewer.verdict
        )
    is_valid = verdict.flaw == "none"
    quotes = [] if is_valid else [verdict.quote]
    return Validity(is_valid=is_valid, reason=verdict.analysis, quotes=quotes, by_model=True)


class SelfEvaluation(BaseModel):
    id: str
    thought_id: str | None
    branch_id: str | None
    quality_score: Rated
    completeness_score: Rated
    coherence_score: Rated
    strengths: list[str]
    weaknesses: list[str]
    improvement_suggestions: list[str]


class Evaluated(Success):
    evaluation: SelfEvaluation


@tool("self-evaluate", read_only=True, judges=True, related=["think"])
def self_evaluate(
    thought_id: Annotated[Id | None, "As think gave it."] = None,
    branch_id: Annotated[Id | None, "Or a whole branch."] = None,
) -> Evaluated:
    """Have a model review a thought or a branch: strengths, weaknesses and improvements."""
    text = "\n\n".join(chosen(thought_id, branch_id).values())
    review = consult(
        Reviewer, "evaluate", text, lambda reviewer: reviewer.review(text), Reviewer.review
    )
    return Evaluated(
        evaluation=SelfEvaluation(
            id=new_id("evaluation"),
            thought_id=thought_id,
            branch_id=branch_id,
            quality_score=share(review.quality),
            completeness_score=share(review.completeness),
            coherence_score=share(review.coherence),
            strengths=review.strengths,
            weaknesses=review.weaknesses,
            improvement_suggestions=review.improvements,
        )
    )
