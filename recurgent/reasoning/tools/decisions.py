"""The `decisions` group."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from ...errors import UsageError
from ...runtime.hosting import side_by_side
from ...tools import tool
from ..engines import decisions
from ..engines.decisions import Flip
from ..fields import Label, Name, Probability, Remark, Success, Text
from ..judges import consult
from ..judges.estimator import Estimator
from ..records import Records, now


class Named(BaseModel):
    id: Label = Field("", description="If left out, the name.")
    name: Label = ""
    description: Remark = ""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    def model_post_init(self, _context: Any) -> None:
        self.id, self.name = self.id or self.name, self.name or self.id


class Option(Named):
    scores: dict[Name, Probability] = Field({}, description="One for each criterion.")
    pros: list[Remark] = Field([], max_length=100)
    cons: list[Remark] = Field([], max_length=100)
    total_score: float = Field(0, description="Computed.")


class Criterion(Named):
    weight: float = Field(1, ge=0, description="Relative to the other weights.")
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
    judges=True,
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
    question: Annotated[Text, "What is being decided."],
    options: Annotated[
        list[Option],
        Field(min_length=1, max_length=20),
        "Each with a score from 0 to 1 on every criterion.",
    ],
    criteria: Annotated[
        list[Criterion], Field(min_length=1, max_length=10), "What counts, and how much."
    ],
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
    estimates = _estimates(question, options, criteria) if estimate_scores else {}
    for option in options:
        option.scores |= estimates.get(option.id, {})
    choice = _choose(options, criteria)
    best, *others = sorted(choice.totals.values(), reverse=True)
    winners = [option.name for option in options if option.id in choice.winners]
    is_tie = len(winners) > 1
    verdict = f"A tie between {' and '.join(winners)}" if is_tie else f"Choose {winners[0]}"
    caveat = " A model estimated the missing scores." if estimates else ""
    for option in options:
        option.total_score = choice.totals[option.id]
    decision = DECISIONS.add(
        lambda id: Decision(
            id=id,
            question=question,
            options=options,
            criteria=[c.model_copy(update={"weight": choice.weights[c.id]}) for c in criteria],
            recommendation=f"{verdict}, with a total of {best:.3g}.{caveat}",
            winners=choice.winners,
            is_tie=is_tie,
            margin=0 if is_tie or not others else best - others[0],
            dominated=choice.dominated,
            flips=choice.flips,
            confidence=0 if is_tie else min((f.distance for f in choice.flips), default=1),
            estimated_by_model={option: [*given] for option, given in estimates.items()},
            created_at=now(),
        )
    )
    return Decided(decision=decision)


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

    # Deciding with zeros in the gaps refuses any other bad input before a model is asked.
    zeros = {criterion.id: 0.0 for criterion in criteria}
    _choose([it.model_copy(update={"scores": zeros | it.scores}) for it in options], criteria)
    lacking = [option for option in options if len(option.scores) < len(criteria)]
    subject = {"question": question, "options": [it.name for it in lacking], "criteria": [*zeros]}
    return consult(Estimator, "estimate", subject, work, Estimator.scores) if lacking else {}
