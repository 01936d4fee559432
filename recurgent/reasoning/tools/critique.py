"""The `critique` group: whether thoughts hold together, and how good they are."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from ...runtime.hosting import side_by_side
from ...tools import ToolError, tool
from ..engines import arguments, logic
from ..engines.arguments import Line
from ..fields import Id, Rated, Success, new_id
from ..judges import consult
from ..judges.answers import Level, share
from ..judges.quotes import holders, quoting
from ..judges.reviewer import Comparison, Reviewer
from ..records import now
from ..thoughts import store

THOUGHT_LIMIT = 100


def chosen(thought_id: str | None, branch_id: str | None) -> dict[str, str]:
    """One thought, or a branch's latest: their texts by id, the oldest first."""
    if bool(thought_id) == bool(branch_id):
        code = "INVALID_PARAMETER" if thought_id else "MISSING_REQUIRED"
        raise ToolError(code, "Give either `thought_id` or `branch_id`.")
    found = [store.get(thought_id)] if thought_id else _latest(branch_id=branch_id)
    if not found:
        raise ToolError("INVALID_STATE", f"The branch {branch_id!r} has no thoughts.")
    return {thought.id: thought.content for thought in found}


def _latest(branch_id: str | None, mode: str | None = None) -> list[store.Thought]:
    return store.select(branch_id=branch_id, mode=mode, limit=THOUGHT_LIMIT)[::-1]


class Validity(BaseModel):
    is_valid: bool
    reason: str
    quotes: list[str] = Field(default=[], description="The words at fault.")
    by_model: bool = Field(default=False, description="If not, the solver decided.")


@tool("validate", related=["think", "verify-thought"])
def validate(thought_id: Id) -> Validity:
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
        verdict = consult(Reviewer, "validate", text, lambda reviewer: reviewer.verdict(text))
    is_valid = verdict.flaw == "none"
    quotes = [] if is_valid else [verdict.quote]
    return Validity(is_valid=is_valid, reason=verdict.analysis, quotes=quotes, by_model=True)


class Contradiction(BaseModel):
    id: str = Field(default_factory=lambda: new_id("contradiction"))
    thought_id_1: str
    thought_id_2: str
    thought_ids: list[str] = Field(description="All that take part, which may be one or many.")
    contradictory_at: str
    quotes: list[str]
    severity: Level
    by_model: bool
    detected_at: str = Field(default_factory=now)


class Contradictions(Success):
    contradictions: list[Contradiction]
    count: int
    thoughts_compared: int


@tool("detect-contradictions", read_only=True, example={"mode": "linear"})
def detect_contradictions(
    thought_ids: Annotated[list[Id] | None, Field(max_length=THOUGHT_LIMIT)] = None,
    branch_id: Id | None = None,
    mode: Id | None = None,
) -> Contradictions:
    """Find thoughts that cannot all be true, among those named, or the latest 100 of a branch or
    mode. The solver decides formulas and plain forms, and a model reads the rest.
    """
    if bool(thought_ids) == bool(branch_id or mode):
        code = "INVALID_PARAMETER" if thought_ids else "MISSING_REQUIRED"
        raise ToolError(code, "Give `thought_ids`, or else `branch_id` or `mode`.")
    thoughts = map(store.get, thought_ids) if thought_ids else _latest(branch_id, mode)
    texts = {thought.id: thought.content for thought in thoughts}
    read = dict(zip(texts, arguments.read([*texts.values()]), strict=True))
    formal = [(id, line) for id, lines in read.items() for line in lines or ()]
    found, is_settled = _proved(formal)
    if not (is_settled and all(read.values())):
        known = [{*each.thought_ids} for each in found]
        found += [each for each in _noticed(texts) if {*each.thought_ids} not in known]
    return Contradictions(contradictions=found, count=len(found), thoughts_compared=len(texts))


def _proved(formal: list[tuple[str, Line]]) -> tuple[list[Contradiction], bool]:
    """The solver's findings, and whether they leave nothing for a model to find."""
    found: list[Contradiction] = []
    with suppress(arguments.Undecided):
        while len(formal) < logic.STATEMENT_LIMIT:
            lines = [line for _, line in formal]
            if not (clashing := arguments.conflict(lines)):
                return found, not arguments.turns_on_words(lines)
            ids, quotes = [formal[at][0] for at in clashing], [lines[at].text for at in clashing]
            why = f"These cannot all be true: {' / '.join(quotes)}"
            found.append(_between(ids, quotes, why, "high", by_model=False))
            # The latest statement is set aside, to see what else conflicts.
            formal = formal[: clashing[-1]] + formal[clashing[-1] + 1 :]
    return found, False


def _noticed(texts: dict[str, str]) -> list[Contradiction]:
    """One request picks the pairs to look at, as there are far more than a budget has requests."""

    def work(reviewer: Reviewer) -> list[tuple[list[str], Comparison]]:
        with quoting(*texts.values()):
            suspects = reviewer.suspects([*texts.values()]).pairs
        quoted = ([each.statement, each.contradicted_by] for each in suspects)
        pairs = [*{frozenset(pair): pair for pair in quoted if pair[0] != pair[1]}.values()]
        return side_by_side(lambda p: (p, reviewer.delegate(Reviewer).comparison(*p)), pairs)

    return [
        _between(
            [holders(quote, texts)[0] for quote in pair],
            pair,
            found.explanation,
            found.importance,
            by_model=True,
        )
        for pair, found in consult(Reviewer, "compare", [*texts], work)
        if found.relation == "contradictory"
    ]


def _between(
    ids: list[str], quotes: list[str], why: str, severity: Level, by_model: bool
) -> Contradiction:
    return Contradiction(
        thought_id_1=ids[0],
        thought_id_2=ids[-1],
        thought_ids=[*dict.fromkeys(ids)],
        contradictory_at=why,
        quotes=quotes,
        severity=severity,
        by_model=by_model,
    )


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


@tool("self-evaluate", read_only=True, related=["think"])
def self_evaluate(thought_id: Id | None = None, branch_id: Id | None = None) -> Evaluated:
    """Have a model review a thought or a branch: strengths, weaknesses and improvements."""
    text = "\n\n".join(chosen(thought_id, branch_id).values())
    review = consult(Reviewer, "evaluate", text, lambda reviewer: reviewer.review(text))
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
