"""The `synthesis` group: findings drawn together, and hypotheses that would explain them."""

from __future__ import annotations

import statistics
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ...errors import UsageError
from ...runtime.hosting import side_by_side
from ...tools import context as caller
from ...tools import tool
from ..fields import Id, Metadata, Name, Probability, Success, Text, new_id
from ..judges import consult
from ..judges.analyst import Analyst, Workup
from ..judges.answers import share
from ..judges.quotes import holders, quoting
from .probability import Observation

HYPOTHESIS_LIMIT = 10


class Input(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    id: Id | None = Field(None, alias="ID")
    mode: Name | None = Field(None, alias="Mode", description="Such as causal or temporal.")
    content: Text = Field(alias="Content")
    confidence: Probability | None = Field(None, alias="Confidence")
    metadata: Metadata | None = Field(None, alias="Metadata", description="Not used.")


Inputs = Annotated[list[Input], Field(min_length=2, max_length=50)]
_INPUTS = [{"Content": "Glazes crack in winter."}, {"Content": "The kiln cools fast at night."}]


def _by_id(inputs: list[Input]) -> dict[str, str]:
    texts = {each.id or f"input-{number}": each.content for number, each in enumerate(inputs, 1)}
    if len(texts) < len(inputs):
        raise UsageError("Two inputs have the same `ID`. Give each its own, or none.")
    return texts


class Synthesis(BaseModel):
    id: str
    sources: list[str]
    integrated_view: str
    synergies: list[str]
    conflicts: list[str]
    confidence: float | None = Field(description="The mean of those that the inputs state.")


class Synthesized(Success):
    synthesis: Synthesis


@tool(
    "synthesize-insights",
    read_only=True,
    judges=True,
    example={"context": "Cracks", "inputs": _INPUTS},
)
def synthesize_insights(
    context: Annotated[Text, "What the findings are about."],
    inputs: Annotated[Inputs, "The findings, each with its source."],
) -> Synthesized:
    """Draw one view from several findings, with where they agree and where they conflict."""
    sources = [*_by_id(inputs)]
    shown = {"mode", "content", "confidence"}
    findings = [each.model_dump(include=shown, exclude_none=True) for each in inputs]
    caller.progress(0, 1, "synthesizing")
    whole = consult(
        Analyst, "synthesize", context, lambda a: a.synthesis(context, findings), Analyst.synthesis
    )
    stated = [each.confidence for each in inputs if each.confidence is not None]
    return Synthesized(
        synthesis=Synthesis(
            id=new_id("synthesis"),
            sources=sources,
            integrated_view=whole.conclusion,
            synergies=whole.agreements,
            conflicts=whole.conflicts,
            confidence=statistics.fmean(stated) if stated else None,
        )
    )


class Patterns(Success):
    patterns: list[str]
    quotes: list[dict[str, str]] = Field(description="For each pattern, by the inputs' ids.")
    count: int


@tool("detect-emergent-patterns", read_only=True, judges=True, example={"inputs": _INPUTS})
def detect_emergent_patterns(
    inputs: Annotated[Inputs, "The findings, each with its source."],
) -> Patterns:
    """Find what shows only across several findings. Each pattern quotes at least two of them."""
    texts = _by_id(inputs)
    with quoting(*texts.values()):
        answer = consult(
            Analyst, "connect", texts, lambda a: a.patterns([*texts.values()]), Analyst.patterns
        )
    quoted = {
        each.likely_connection: {id: quote for quote in each.quotes for id in holders(quote, texts)}
        for each in answer.patterns
    }
    found = {pattern: quotes for pattern, quotes in quoted.items() if len(quotes) > 1}
    return Patterns(patterns=[*found], quotes=[*found.values()], count=len(found))


class Hypothesis(BaseModel):
    id: str
    description: str
    observations: list[str] = Field(description="Those that it explains.")
    parsimony: float = Field(description="A heuristic: 1 / (1 + its number of assumptions).")
    prior_probability: float = Field(description="A model's ratings, scaled to sum to 1.")
    assumptions: list[str]
    predictions: list[str]


class Hypotheses(BaseModel):
    hypotheses: list[Hypothesis] = Field(description="The likeliest first.")
    count: int


@tool(
    "generate-hypotheses",
    read_only=True,
    judges=True,
    related=["evaluate-hypotheses"],
    example={"observations": [{"description": "Glazes crack in winter."}], "max_hypotheses": 3},
)
def generate_hypotheses(
    observations: Annotated[
        list[Observation], Field(min_length=1, max_length=100), "What was seen."
    ],
    max_hypotheses: Annotated[int, Field(ge=1, description="No more than 10 are written.")] = 10,
    min_parsimony: Annotated[Probability, "Drop those with a lower 1 / (1 + assumptions)."] = 0,
) -> Hypotheses:
    """Propose rival explanations, each with its assumptions and with predictions to test it by."""
    seen = {each.description: each.description for each in observations}
    wanted = min(max_hypotheses, HYPOTHESIS_LIMIT)

    def work(analyst: Analyst) -> dict[str, Workup]:
        ideas = [*dict.fromkeys(analyst.explanations([*seen], wanted).possible_causes)][:wanted]
        with quoting(*seen):
            found = side_by_side(lambda i: analyst.delegate(Analyst).workup([*seen], i), ideas)
        return dict(zip(ideas, found, strict=True))

    worked = consult(
        Analyst, "hypothesize", [*seen], work, Analyst.explanations, Analyst.workup
    ).items()
    kept = [(idea, each) for idea, each in worked if _parsimony(each) >= min_parsimony]
    kept.sort(key=lambda pair: -share(pair[1].plausibility))
    total = sum(share(each.plausibility) for _, each in kept)
    hypotheses = [
        Hypothesis(
            id=f"hypothesis-{number}",
            description=idea,
            observations=[*dict.fromkeys(holders(quote, seen)[0] for quote in each.explains)],
            parsimony=_parsimony(each),
            prior_probability=share(each.plausibility) / total,
            assumptions=each.assumptions,
            predictions=each.tests_to_run,
        )
        for number, (idea, each) in enumerate(kept, 1)
    ]
    return Hypotheses(hypotheses=hypotheses, count=len(hypotheses))


def _parsimony(workup: Workup) -> float:
    return 1 / (1 + len(workup.assumptions))
