"""The `decisions` group."""

from __future__ import annotations

import os
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from ...errors import UsageError
from ...runtime.hosting import side_by_side
from ...tools import context, tool
from ..engines import decisions
from ..engines.decisions import Flip
from ..judges import consult
from ..judges.estimator import Estimator
from ..records import Records, now
from .fields import Name, Probability, Statement, Success, Text

Remark = Annotated[str, Field(max_length=10_000)]


class Named(BaseModel):
    id: Annotated[str, Field(max_length=200)] = Field("", description="If left out, the name.")
    name: Annotated[str, Field(max_length=200)] = ""
    description: Remark = ""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    def model_post_init(self, _context: Any) -> None:
        self.id, self.name = self.id or self.name, self.name or self.id


class Option(Named):
    scores: dict[Name, Probability] = Field({}, description="By criterion. A missing one adds 0.")
    pros: list[Remark] = Field([], max_length=100)
    cons: list[Remark] = Field([], max_length=100)
    total_score: float = Field(0, description="Computed.")


class Criterion(Named):
    weight: float = Field(1, ge=0)
    maximize: bool = Field(True, description="If false, a lower score is better.")


class Decision(BaseModel):
    id: str
    question: str
    options: list[Option]
    criteria: list[Criterion]
    recommendation: str
    winners: list[str] = Field(description="Ids; several in a tie.")
    is_tie: bool
    margin: float = Field(description="The winner's lead in total score.")
    dominated: dict[str, list[str]] = Field(description="Each with those that are simply better.")
    flips: list[Flip] = Field(description="The weights at which the winner changes, nearest first.")
    confidence: float = Field(
        description="A heuristic: how far one weight must move to change the winner; 1 if none can."
    )
    estimated_by_model: dict[str, list[str]] = Field(
        {}, description="By option, the criteria whose scores a model gave."
    )
    created_at: str


class Decided(Success):
    decision: Decision


DECISIONS = Records("decision", Decision, "DECISION_NOT_FOUND")


@tool(
    "make-decision",
    safe=True,
    related=["sensitivity-analysis"],
    example={
        "question": "Which kiln?",
        "options": [
            {"id": "gas", "scores": {"cost": 0.7}},
            {"id": "wood", "scores": {"cost": 0.4}},
        ],
        "criteria": [{"id": "cost", "weight": 1, "maximize": False}],
    },
)
def make_decision(
    question: Text,
    options: Annotated[list[Option], Field(min_length=1, max_length=20)],
    criteria: Annotated[list[Criterion], Field(min_length=1, max_length=10)],
    estimate_scores: Annotated[
        bool, Field(description="Have a model give the missing scores, from the question's text.")
    ] = False,
) -> Decided:
    """Choose by weighted scores, and keep the decision. Reports ties, dominated options, and the
    change of weight that would flip the winner.
    """
    for group in (options, criteria):
        if len({each.id for each in group} - {""}) < len(group):
            raise UsageError("Each option and each criterion needs an `id` or name of its own.")
    ids = {each.name: each.id for each in criteria} | {each.id: each.id for each in criteria}
    options = [
        option.model_copy(update={"scores": {ids.get(c, c): s for c, s in option.scores.items()}})
        for option in options
    ]
    choice = _choose(options, criteria)  # It refuses bad input before any model is asked.
    estimates = _estimates(question, options, criteria) if estimate_scores else {}
    if estimates:
        for option in options:
            option.scores |= estimates.get(option.id, {})
        choice = _choose(options, criteria)
    best, *others = sorted(choice.totals.values(), reverse=True)
    winners = [option.name for option in options if option.id in choice.winners]
    is_tie = len(winners) > 1
    verdict = f"A tie between {' and '.join(winners)}" if is_tie else f"Choose {winners[0]}"
    caveat = " A model estimated the missing scores." if estimates else ""
    return Decided(
        decision=DECISIONS.add(
            lambda id: Decision(
                id=id,
                question=question,
                options=[
                    o.model_copy(update={"total_score": choice.totals[o.id]}) for o in options
                ],
                criteria=[c.model_copy(update={"weight": choice.weights[c.id]}) for c in criteria],
                recommendation=f"{verdict}, with a total of {best:.3g}.{caveat}",
                winners=choice.winners,
                is_tie=is_tie,
                margin=0 if is_tie or not others else best - others[0],
                dominated=choice.dominated,
                flips=choice.flips,
                confidence=0 if is_tie else min(map(_distance, choice.flips), default=1),
                estimated_by_model={option: [*given] for option, given in estimates.items()},
                created_at=now(),
            )
        )
    )


def _choose(options: list[Option], criteria: list[Criterion]) -> decisions.Choice:
    lower = {each.id for each in criteria if not each.maximize}
    scores = {
        option.id: {c: 1 - score if c in lower else score for c, score in option.scores.items()}
        for option in options
    }
    return decisions.decide(scores, {each.id: each.weight for each in criteria})


def _estimates(
    question: str, options: list[Option], criteria: list[Criterion]
) -> dict[str, dict[str, float]]:
    """One request for each option that lacks a score."""

    def estimate(estimator: Estimator, option: Option) -> dict[str, float]:
        told = option.model_dump(include={"name", "description", "pros", "cons"})
        wanted = {c.id: c.description or c.name for c in criteria if c.id not in option.scores}
        return estimator.scores(question, {k: v for k, v in told.items() if v}, wanted)

    def work(estimator: Estimator) -> dict[str, dict[str, float]]:
        found = side_by_side(lambda option: estimate(estimator, option), lacking)
        return {option.id: scores for option, scores in zip(lacking, found, strict=True)}

    lacking = [option for option in options if len(option.scores) < len(criteria)]
    return consult(Estimator, "estimate", question, work) if lacking else {}


class Range(BaseModel):
    low: float
    high: float
    base: float | None = Field(None, description="If left out, the middle.")


class Variation(BaseModel):
    id: str
    assumption: str
    assumption_change: str
    impact: str
    impact_magnitude: float


class Sensitivity(BaseModel):
    id: str
    target_claim: str
    base_value: float
    variations: list[Variation] = Field(description="The largest impact first.")
    robustness: float = Field(
        description="A heuristic from 0 to 1: 1 less the largest impact, which for an expression "
        "is taken as a share of the base value."
    )
    key_assumptions: list[str] = Field(description="Those with at least half the largest impact.")
    estimated_by_model: bool


class Analysed(Success):
    analysis: Sensitivity


# What is varied, how, to what effect, and the size of that effect.
_Finding = tuple[str, str, str, float]


@tool(
    "sensitivity-analysis",
    read_only=True,
    example={"expression": "price * units", "ranges": {"price": [8, 12], "units": [50, 200]}},
)
def sensitivity_analysis(
    target_claim: Text | None = None,
    expression: Annotated[Statement | None, Field(description="Arithmetic, with `ranges`.")] = None,
    ranges: Annotated[
        dict[Name, Range | Annotated[list[float], Field(min_length=2, max_length=3)]] | None,
        Field(max_length=50, description="By name; also as [low, high] or [low, base, high]."),
    ] = None,
    decision_id: Annotated[Name | None, Field(description="Vary its weights.")] = None,
    assumptions: Annotated[
        list[Statement] | None,
        Field(max_length=20, description="Prose, for a model; with `base_confidence`."),
    ] = None,
    base_confidence: Probability | None = None,
) -> Analysed:
    """Find which inputs a result hangs on: computed for an expression over ranges or for a kept
    decision, and estimated by a model for a claim's assumptions in prose.
    """
    if expression and ranges and not decision_id:
        base, findings = _of_expression(expression, ranges)
    elif decision_id and not expression:
        decision = DECISIONS.get(decision_id)
        target_claim = target_claim or decision.recommendation
        base, findings = decision.margin, _of_decision(decision)
    elif target_claim and assumptions and base_confidence is not None and not expression:
        base, findings = base_confidence, _of_prose(target_claim, assumptions, base_confidence)
    else:
        raise UsageError(
            "Give `expression` and `ranges`; or `decision_id`; or `target_claim`, `assumptions` "
            "and `base_confidence`."
        )
    findings.sort(key=lambda finding: -finding[3])
    largest = findings[0][3]
    scale = abs(base) if expression else 1
    return Analysed(
        analysis=Sensitivity(
            id=f"sensitivity-{os.urandom(4).hex()}",
            target_claim=target_claim or expression or "",
            base_value=base,
            variations=[
                Variation(
                    id=f"variation-{number}",
                    assumption=name,
                    assumption_change=change,
                    impact=impact,
                    impact_magnitude=size,
                )
                for number, (name, change, impact, size) in enumerate(findings, 1)
            ],
            robustness=max(1 - largest / scale, 0) if scale else float(not largest),
            key_assumptions=[name for name, *_, size in findings if size and size >= largest / 2],
            estimated_by_model=not (expression or decision_id),
        )
    )


def _of_expression(expression: str, ranges: dict[str, Any]) -> tuple[float, list[_Finding]]:
    spans = {}
    for name, given in ranges.items():
        if isinstance(given, Range):
            given = [given.low, *([] if given.base is None else [given.base]), given.high]
        spans[name] = given[0], given[1] if len(given) == 3 else sum(given) / 2, given[-1]
    base, swings = decisions.swings(expression, spans)
    return base, [
        (
            swing.name,
            f"{swing.name} from {spans[swing.name][0]:g} to {spans[swing.name][2]:g}",
            f"The result runs from {swing.lowest:.6g} to {swing.highest:.6g}.",
            swing.highest - swing.lowest,
        )
        for swing in swings
    ]


def _of_decision(decision: Decision) -> list[_Finding]:
    """The nearer a flip, the larger the impact."""
    flips, findings = {flip.criterion: flip for flip in decision.flips}, []
    for criterion in decision.criteria:
        change, impact, size = f"Any weight of {criterion.name}", "The winner stays.", 0.0
        if decision.is_tie:
            tied = [option for option in decision.options if option.id in decision.winners]
            size = float(len({option.scores.get(criterion.id) for option in tied}) > 1)
            impact = "Any change breaks the tie." if size else "The tie stays."
        elif flip := flips.get(criterion.id):
            change = (
                f"The weight of {criterion.name} from {flip.weight:.3g} to {flip.new_weight:.3g}"
            )
            impact, size = f"Beyond that, {flip.new_winner} wins.", 1 - _distance(flip)
        findings.append((criterion.id, change, impact, size))
    return findings


def _of_prose(claim: str, assumptions: list[str], confidence: float) -> list[_Finding]:
    def estimate(estimator: Estimator) -> list[_Finding]:
        findings: list[_Finding] = []
        for assumption in assumptions:
            context.progress(len(findings), len(assumptions), "estimating")
            left = estimator.survival(claim, assumption).percent / 100
            impact = f"Confidence goes from {confidence:g} to an estimated {left:g}."
            findings.append(
                (assumption, f"It is false: {assumption}", impact, abs(confidence - left))
            )
        return findings

    return consult(Estimator, "sensitivity", claim, estimate)


def _distance(flip: Flip) -> float:
    return abs(flip.new_weight - flip.weight)
