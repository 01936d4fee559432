"""`sensitivity-analysis`, in the `decisions` group."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...tools import context, tool
from ..engines import decisions
from ..fields import Name, Probability, Statement, Success, Text, new_id
from ..judges import consult
from ..judges.estimator import Estimator
from .decisions import DECISIONS, Decision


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
    judges=True,
    example={"expression": "price * units", "ranges": {"price": [8, 12], "units": [50, 200]}},
)
def sensitivity_analysis(
    target_claim: Annotated[Text | None, "The claim that rests on the assumptions."] = None,
    expression: Annotated[Statement | None, Field(description="Arithmetic, with `ranges`.")] = None,
    ranges: Annotated[
        dict[Name, Range | Annotated[list[float], Field(min_length=2, max_length=3)]] | None,
        Field(
            max_length=50,
            fail_fast=True,
            description="By name; also as [low, high] or [low, base, high].",
        ),
    ] = None,
    decision_id: Annotated[Name | None, Field(description="Vary its weights.")] = None,
    assumptions: Annotated[
        list[Statement] | None,
        Field(max_length=20, description="Prose, for a model; with `base_confidence`."),
    ] = None,
    base_confidence: Annotated[Probability | None, "Yours in the claim, if they hold."] = None,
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
            id=new_id("sensitivity"),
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
            impact, size = f"Beyond that, {flip.new_winner} wins.", 1 - flip.distance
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

    return consult(Estimator, "sensitivity", claim, estimate, Estimator.survival)
