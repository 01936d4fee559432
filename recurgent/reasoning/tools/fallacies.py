"""Fallacies and biases, in the `critique` group."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...runtime.hosting import side_by_side
from ...tools import ToolError, tool
from ..engines import arguments
from ..engines.fallacy_names import FormalFallacy
from ..fields import Id, Success, Text, new_id
from ..judges import consult
from ..judges import skeptic as kinds
from ..judges.answers import Level, share
from ..judges.quotes import holders, quoting
from ..judges.skeptic import Skeptic, Slant
from ..predictions import predict
from ..records import database
from .critique import chosen

#: How many outcomes a kind of bias needs before its record counts.
CALIBRATION_SAMPLE = 10
SUPPRESSED_BELOW = 0.3

_CATEGORIES: dict[str, Any] = {
    **dict.fromkeys(get_args(FormalFallacy), "formal"),
    **dict.fromkeys(get_args(kinds.InformalType), "informal"),
    **dict.fromkeys(get_args(kinds.StatisticalType), "statistical"),
}


class Fallacy(BaseModel):
    type: kinds.FallacyType
    category: Literal["formal", "informal", "statistical"]
    location: str = Field(description="The words that commit it.")
    explanation: str
    example: str = Field(description="The sentence that holds them.")
    correction: str
    confidence: float = Field(description="1 from the solver, and otherwise a model's rating.")


class Fallacies(Success):
    fallacies: list[Fallacy]
    count: int


@tool(
    "detect-fallacies", read_only=True, judges=True, example={"content": "P -> Q. Q. Therefore P."}
)
def detect_fallacies(
    content: Annotated[Text, "The text to examine."],
    check_formal: Annotated[bool, "False leaves out faults of logical form."] = True,
    check_informal: Annotated[bool, Field(description="With the statistical ones.")] = True,
) -> Fallacies:
    """Name each fallacy, with the words that commit it. Formulas and plain forms need no model."""
    if not (check_formal or check_informal):
        raise UsageError("Nothing is to be checked. Set `check_formal` or `check_informal`.")
    found = _proved(content) if check_formal else None
    if found is None:
        found = consult(
            Skeptic, "examine", content, lambda judge: _noticed(judge, content), Skeptic.fallacies
        )
    found = [f for f in found if (check_formal if f.category == "formal" else check_informal)]
    return Fallacies(fallacies=found, count=len(found))


def _proved(text: str) -> list[Fallacy] | None:
    if lines := arguments.read([text])[0]:
        with suppress(arguments.Undecided):
            return [_fallacy(text, *flaw, confidence=1) for flaw in arguments.flaws(lines)]
    return None


def _noticed(skeptic: Skeptic, text: str) -> list[Fallacy]:
    with quoting(text):
        found = {(each.fallacy, each.quote): each for each in skeptic.fallacies(text).fallacies}
    return [
        _fallacy(text, *key, each.explanation, each.remedy, share(each.confidence))
        for key, each in found.items()
    ]


def _fallacy(
    text: str, type: kinds.FallacyType, quote: str, why: str, remedy: str, confidence: float
) -> Fallacy:
    return Fallacy(
        type=type,
        category=_CATEGORIES[type],
        location=quote,
        explanation=why,
        example=next((each for each in arguments.sentences(text) if quote in each), quote),
        correction=remedy,
        confidence=confidence,
    )


class Bias(BaseModel):
    id: str = Field(description="Give it to record-outcome, to say whether the bias was real.")
    bias_type: kinds.BiasType
    description: str
    detected_in: str = Field(description="A thought's id, or `content`.")
    quote: str
    severity: Level
    mitigation: str
    confidence: float = Field(description="A model's rating, times 1 - the false-positive rate.")
    false_positive_rate: float | None = Field(description="Null until its type has 10 outcomes.")


class Fault(BaseModel):
    type: Literal["bias", "fallacy"]
    name: str
    category: str
    description: str
    location: str
    mitigation: str
    confidence: float


class Biases(Success):
    biases: list[Bias]
    fallacies: list[Fallacy]
    combined: list[Fault] = Field(description="Both, the surest first.")
    count: int
    suppressed: list[Bias] = Field(description="Too doubtful, given their types' record.")


@tool(
    "detect-biases",
    safe=True,
    judges=True,
    related=["record-outcome"],
    example={"content": "We have spent too much on the kiln to stop now."},
)
def detect_biases(
    content: Annotated[Text | None, "The text to examine."] = None,
    thought_id: Annotated[Id | None, "Or a recorded thought."] = None,
    branch_id: Annotated[Id | None, "Or a whole branch."] = None,
) -> Biases:
    """Find cognitive biases and fallacies in a text, a thought or a branch. Report a false alarm
    with record-outcome on the bias's id: types that are often wrong get suppressed.
    """
    if (given := sum(map(bool, (content, thought_id, branch_id)))) != 1:
        code = "INVALID_PARAMETER" if given else "MISSING_REQUIRED"
        raise ToolError(code, "Give one of `content`, `thought_id` and `branch_id`.")
    texts = {"content": content} if content else chosen(thought_id, branch_id)
    text = "\n\n".join(texts.values())

    def examine(skeptic: Skeptic) -> list[Any]:
        proved = _proved(text)
        searches: list[Callable[[Skeptic], Any]] = [
            lambda child: child.biases(text).biases,
            lambda child: _noticed(child, text) if proved is None else proved,
        ]
        with quoting(*texts.values()):
            return side_by_side(lambda search: search(skeptic.delegate(Skeptic)), searches)

    slants, fallacies = consult(
        Skeptic, "examine", text, examine, Skeptic.biases, Skeptic.fallacies
    )
    detected = [_bias(each, texts) for each in {(s.bias, s.quote): s for s in slants}.values()]
    doubted = [b for b in detected if b.false_positive_rate and b.confidence < SUPPRESSED_BELOW]
    biases = [each for each in detected if each not in doubted]
    faults = sorted(map(_fault, [*biases, *fallacies]), key=lambda each: -each.confidence)
    return Biases(
        biases=biases, fallacies=fallacies, combined=faults, count=len(faults), suppressed=doubted
    )


def _bias(slant: Slant, texts: dict[str, str]) -> Bias:
    """Each detection is a prediction, so feedback on it needs no tool of its own."""
    id, mode = new_id("bias"), f"bias:{slant.bias}"
    sql = "SELECT count(was_correct), avg(1 - was_correct) FROM predictions WHERE mode = ?"
    [(outcomes, rate)] = database().query(sql, [mode])
    rate = rate if outcomes >= CALIBRATION_SAMPLE else None
    confidence = round(share(slant.confidence) * (1 - (rate or 0)), 4)
    predict(id, confidence, mode)
    return Bias(
        id=id,
        bias_type=slant.bias,
        description=slant.explanation,
        detected_in=holders(slant.quote, texts)[0],
        quote=slant.quote,
        severity=slant.severity,
        mitigation=slant.remedy,
        confidence=confidence,
        false_positive_rate=rate,
    )


def _fault(found: Bias | Fallacy) -> Fault:
    if isinstance(found, Bias):
        return Fault(
            type="bias",
            name=found.bias_type,
            category="cognitive",
            location=found.quote,
            **found.model_dump(include={"description", "mitigation", "confidence"}),
        )
    return Fault(
        type="fallacy",
        name=found.type,
        description=found.explanation,
        mitigation=found.correction,
        **found.model_dump(include={"category", "location", "confidence"}),
    )
