"""The `probability` group."""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...tools import ToolError, context, tool
from ..engines import probability
from ..fields import Id, Probability, Statement, Success, Text
from ..judges import consult
from ..judges.estimator import Estimator
from ..records import Records, now

Value = TypeVar("Value")


class Belief(BaseModel):
    id: str
    statement: str
    probability: float
    prior_prob: float
    evidence: list[str]
    updated_at: str
    metadata: dict[str, Any]


class Believed(Success):
    operation: str
    belief: Belief | None = None
    combined_prob: float | None = Field(default=None, description="Of independent beliefs.")


BELIEFS = Records("belief", Belief, "BELIEF_NOT_FOUND")


@tool(
    "probabilistic-reasoning",
    safe=True,
    example={"operation": "create", "statement": "It will rain", "prior_prob": 0.3},
)
def probabilistic_reasoning(
    operation: Annotated[
        Literal["create", "update", "get", "combine"], "What to do with the belief."
    ],
    statement: Annotated[Text | None, Field(description="For create.")] = None,
    prior_prob: Annotated[Probability, Field(description="For create.")] = 0.5,
    belief_id: Annotated[Id | None, Field(description="For update and get.")] = None,
    evidence_id: Annotated[Id | None, Field(description="For update. Each counts once.")] = None,
    likelihood: Annotated[Probability | None, Field(description="P(evidence | belief)")] = None,
    evidence_prob: Annotated[Probability | None, Field(description="P(evidence)")] = None,
    likelihood_if_false: Annotated[
        Probability | None, Field(description="P(evidence | not belief), for `evidence_prob`.")
    ] = None,
    belief_ids: Annotated[list[Id] | None, Field(max_length=50, description="For combine.")] = None,
    combine_op: Annotated[Literal["and", "or"] | None, "For combine: all of them, or any."] = None,
) -> Believed:
    """Keep a belief's probability, and update it by Bayes' rule. Impossible numbers are refused."""

    def needed(name: str, value: Value | None) -> Value:
        if value is None or value == []:
            raise ToolError("MISSING_REQUIRED", f"`{name}` is required for {operation}.")
        return value

    def created(id: str) -> Belief:
        return Belief(
            id=id,
            statement=needed("statement", statement),
            probability=prior_prob,
            prior_prob=prior_prob,
            evidence=[],
            updated_at=now(),
            metadata={},
        )

    def updated(belief: Belief) -> Belief:
        if (evidence := needed("evidence_id", evidence_id)) in belief.evidence:
            raise ToolError(
                "ALREADY_EXISTS", f"{belief.id} has already been updated on {evidence!r}."
            )
        belief.probability = probability.update(
            belief.probability, needed("likelihood", likelihood), evidence_prob, likelihood_if_false
        )
        belief.evidence, belief.updated_at = [*belief.evidence, evidence], now()
        return belief

    if operation == "combine":
        beliefs = {each.id: each for each in map(BELIEFS.get, needed("belief_ids", belief_ids))}
        every = needed("combine_op", combine_op) == "and"
        combine = probability.all_of if every else probability.any_of
        combined = combine([each.probability for each in beliefs.values()])
        return Believed(operation=operation, combined_prob=combined)
    if operation == "create":
        return Believed(operation=operation, belief=BELIEFS.add(created))
    id = needed("belief_id", belief_id)
    belief = BELIEFS.get(id) if operation == "get" else BELIEFS.change(id, updated)
    return Believed(operation=operation, belief=belief)


class Observation(BaseModel):
    description: Statement
    confidence: Probability | None = Field(
        None, description="How sure it is; at 0 it counts for nothing. If left out, 1."
    )


class Hypothesis(BaseModel):
    description: Statement
    observations: list[Statement] = Field([], max_length=100, description="Those it explains.")
    prior_probability: Probability = Field(
        default=0.5, description="Its chance before the observations."
    )
    assumptions: list[Statement] = Field(
        [], max_length=100, description="The fewer, the higher its parsimony."
    )
    likelihoods: list[Probability] | dict[str, Probability] | None = Field(
        None,
        description="P(observation | hypothesis): a list in order, or by description. "
        "A model estimates those that are missing.",
    )
    # So that what generate-hypotheses gives can be passed on as it is.
    id: Id | None = Field(None, description="Not used; nor are the next two.")
    parsimony: Probability | None = None
    predictions: list[Statement] = Field([], max_length=100)


class Ranked(BaseModel):
    description: str
    posterior_probability: float
    likelihoods: list[float | None] = Field(description="Null where none was given or needed.")
    estimated_by_model: bool
    explanatory_power: float = Field(description="The share of the observations that it lists.")
    parsimony: float = Field(description="A heuristic: 1 / (1 + its number of assumptions).")
    rank: int = 0


class Evaluation(BaseModel):
    ranked_hypotheses: list[Ranked]
    best_hypothesis: Ranked
    method: str


_RANKED_BY = {
    "bayesian": ["posterior_probability"],
    "parsimony": ["parsimony", "posterior_probability"],
    "explanatory": ["explanatory_power", "posterior_probability"],
    "combined": ["posterior_probability", "explanatory_power", "parsimony"],
}


@tool("evaluate-hypotheses", read_only=True, judges=True)
def evaluate_hypotheses(
    observations: Annotated[
        list[Observation], Field(min_length=1, max_length=100), "What was seen."
    ],
    hypotheses: Annotated[
        list[Hypothesis], Field(min_length=1, max_length=50), "The rival explanations."
    ],
    method: Annotated[
        Literal["bayesian", "parsimony", "explanatory", "combined"],
        Field(description="What ranks them. `combined` is the posterior, then the other two."),
    ] = "combined",
) -> Evaluation:
    """Rank rival hypotheses by Bayes' rule. The posteriors sum to 1: one hypothesis is taken to be
    true, and the observations to be independent.
    """
    seen = [observation.description for observation in observations]
    given = [_likelihoods(hypothesis, seen) for hypothesis in hypotheses]
    weights = [1 if each.confidence is None else each.confidence for each in observations]
    gaps = [
        (row, column)
        for row, own in enumerate(given)
        for column, weight in enumerate(weights)
        if weight and own[column] is None
    ]
    rows: list[list[Any]] = [[*own] for own in given]

    def estimate(estimator: Estimator) -> None:
        for done, (row, column) in enumerate(gaps):
            context.progress(done, len(gaps), "estimating")
            chance = estimator.likelihood(hypotheses[row].description, seen[column])
            rows[row][column] = chance.percent / 100

    if gaps:
        subject = [{"suppose": hypotheses[r].description, "observation": seen[c]} for r, c in gaps]
        consult(Estimator, "likelihoods", subject, estimate, Estimator.likelihood)
    priors = [each.prior_probability for each in hypotheses]
    columns = [
        probability.discounted(priors, [row[at] or 0 for row in rows], weight)
        for at, weight in enumerate(weights)
    ]
    posteriors = probability.posteriors(priors, [*zip(*columns, strict=True)])
    ranked = [
        Ranked(
            description=hypothesis.description,
            posterior_probability=posterior,
            likelihoods=row,
            estimated_by_model=row != own,
            explanatory_power=sum(text in hypothesis.observations for text in seen) / len(seen),
            parsimony=1 / (1 + len(hypothesis.assumptions)),
        )
        for hypothesis, posterior, row, own in zip(hypotheses, posteriors, rows, given, strict=True)
    ]
    ranked.sort(key=lambda each: [-getattr(each, name) for name in _RANKED_BY[method]])
    for rank, each in enumerate(ranked, 1):
        each.rank = rank
    return Evaluation(ranked_hypotheses=ranked, best_hypothesis=ranked[0], method=method)


def _likelihoods(hypothesis: Hypothesis, seen: list[str]) -> list[float | None]:
    given = hypothesis.likelihoods
    if isinstance(given, list) and len(given) == len(seen):
        return [*given]
    if isinstance(given, list) or not {*(given or ())} <= {*seen}:
        raise UsageError(
            f"The `likelihoods` of {hypothesis.description[:100]!r} must be one for each "
            "observation, in order, or be keyed by the observations' descriptions."
        )
    return [(given or {}).get(text) for text in seen]
