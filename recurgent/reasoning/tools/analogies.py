"""Analogies, in the `synthesis` group."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel

from ...tools import tool
from ..fields import Id, Rated, Statement, Statements, Success, Text
from ..judges import consult
from ..judges.analogist import Analogist
from ..judges.answers import share
from ..records import Records


class Analogy(BaseModel):
    id: str
    source_domain: str
    target_domain: str
    mapping: dict[str, str]
    insight: str
    strength: Rated


class Found(Success):
    analogy: Analogy


ANALOGIES = Records("analogy", Analogy, "ANALOGY_NOT_FOUND")


@tool(
    "find-analogy",
    safe=True,
    judges=True,
    related=["apply-analogy"],
    example={"source_domain": "Road traffic", "target_problem": "Our job queue clogs at noon."},
)
def find_analogy(
    source_domain: Annotated[Text, "The familiar field."],
    target_problem: Annotated[Text, "The problem to shed light on."],
    constraints: Annotated[Statements | None, "What must be respected."] = None,
) -> Found:
    """Map a familiar field onto a problem, say what that suggests, and keep the analogy."""
    likeness = consult(
        Analogist,
        "compare",
        target_problem,
        lambda analogist: analogist.likeness(source_domain, target_problem, constraints or []),
        Analogist.likeness,
    )
    mapping = {each.thing_in_source: each.thing_in_target for each in likeness.counterparts}
    analogy = ANALOGIES.add(
        lambda id: Analogy(
            id=id,
            source_domain=source_domain,
            target_domain=target_problem,
            mapping=mapping,
            insight=f"{likeness.how_the_source_solves_it} {likeness.advice_for_target}",
            strength=share(likeness.strength),
        )
    )
    return Found(analogy=analogy)


class Application(BaseModel):
    analogy_id: str
    source_domain: str
    target_context: str
    strength: Rated
    transferred_insights: list[str]
    recommended_adaptations: list[str]


class Applied(Success):
    result: Application


@tool("apply-analogy", read_only=True, judges=True, related=["find-analogy"])
def apply_analogy(
    analogy_id: Annotated[Id, "As find-analogy gave it."],
    target_context: Annotated[Statement, "The new setting."],
) -> Applied:
    """Carry a kept analogy to a new context: what transfers, and what must change."""
    analogy = ANALOGIES.get(analogy_id)
    pairs = "; ".join(f"{source} is like {target}" for source, target in analogy.mapping.items())
    told = f"{pairs}. {analogy.insight}"
    transfer = consult(
        Analogist,
        "apply",
        target_context,
        lambda analogist: analogist.transfer(analogy.source_domain, told, target_context),
        Analogist.transfer,
    )
    return Applied(
        result=Application(
            analogy_id=analogy.id,
            source_domain=analogy.source_domain,
            target_context=target_context,
            strength=share(transfer.fit),
            transferred_insights=transfer.advice_for_new_context,
            recommended_adaptations=transfer.changes_needed,
        )
    )
