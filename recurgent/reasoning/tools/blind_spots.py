"""`detect-blind-spots`, in the `critique` group."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...tools import tool
from ..fields import Background, Name, Probability, Rated, Statements, Text
from ..judges import consult
from ..judges.answers import share
from ..judges.quotes import quoting
from ..judges.skeptic import GapType, Skeptic


class BlindSpot(BaseModel):
    type: GapType
    description: str
    severity: Rated
    indicators: list[str] = Field(description="The words that it affects.")
    suggestions: list[str]


class BlindSpots(BaseModel):
    blind_spots: list[BlindSpot] = Field(description="The gravest first.")
    missing_considerations: list[str]
    unchallenged_assumptions: list[str]
    suggested_questions: list[str]
    overall_risk: float = Field(description="A heuristic: the highest severity.")
    risk_level: Literal["LOW", "MODERATE", "HIGH"]
    analysis: str


@tool(
    "detect-blind-spots",
    read_only=True,
    judges=True,
    example={"content": "One kiln will always be enough."},
)
def detect_blind_spots(
    content: Annotated[Text, "The text to examine."],
    domain: Annotated[Name | None, "The field, such as `databases`."] = None,
    context: Annotated[Background, "Background that bears on it."] = "",
    assumptions: Annotated[Statements | None, "What the text takes for granted."] = None,
    confidence: Annotated[Probability | None, Field(description="The author's.")] = None,
) -> BlindSpots:
    """Say what a piece of reasoning overlooks, and which questions would bring it to light."""
    given = {
        "domain": domain,
        "context": context,
        "assumptions": assumptions,
        "author's confidence": confidence,
    }
    known: dict[str, object] = {k: v for k, v in given.items() if v not in (None, "", [])}
    with quoting(content, context, *assumptions or ()):
        found = consult(
            Skeptic,
            "examine",
            content,
            lambda s: s.blind_spots(known, content),
            Skeptic.blind_spots,
        )
    gaps = [*{gap.overlooked: gap for gap in found.blind_spots}.values()]
    gaps.sort(key=lambda gap: -share(gap.severity))
    risk = share(gaps[0].severity) if gaps else 0
    return BlindSpots(
        blind_spots=[
            BlindSpot(
                type=gap.kind,
                description=gap.overlooked,
                severity=share(gap.severity),
                indicators=[gap.quote],
                suggestions=[gap.remedy],
            )
            for gap in gaps
        ],
        missing_considerations=[gap.overlooked for gap in gaps],
        unchallenged_assumptions=found.untested_assumptions,
        suggested_questions=[gap.question_to_ask for gap in gaps],
        overall_risk=risk,
        risk_level="HIGH" if risk > 0.7 else "MODERATE" if risk > 0.4 else "LOW",
        analysis=found.analysis,
    )
