"""`analyze-perspectives`, in the `planning` group."""

from __future__ import annotations

import itertools
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...runtime.hosting import side_by_side
from ...tools import context, tool
from ..fields import Name, Rated, Success, Text
from ..judges import consult
from ..judges.answers import share
from ..judges.stakeholders import Mediator, Stakeholder

# With three attempts each, they still fit the default budget.
STAKEHOLDER_LIMIT = 15


class Perspective(BaseModel):
    id: str
    stakeholder: str
    viewpoint: str
    concerns: list[str]
    priorities: list[str]
    constraints: list[str]
    confidence: Rated


class Perspectives(Success):
    perspectives: list[Perspective]
    count: int
    conflicts: list[str]


@tool(
    "analyze-perspectives",
    read_only=True,
    judges=True,
    example={"situation": "The studio opens at night."},
)
def analyze_perspectives(
    situation: Annotated[Text, "What is going on, in words."],
    stakeholder_hints: Annotated[
        list[Name] | None,
        Field(max_length=STAKEHOLDER_LIMIT, description="If left out, a model names up to five."),
    ] = None,
) -> Perspectives:
    """See a situation as each stakeholder would, through one agent each, and name the conflicts."""

    def work(mediator: Mediator) -> Perspectives:
        given = stakeholder_hints or mediator.stakeholders(situation).stakeholders
        names = [*{name.strip().casefold(): name.strip() for name in given}.values()]
        heard = itertools.count(1)

        def hear(name: str | None) -> Any:
            if name is None:
                disputes = mediator.delegate(Mediator).conflicts(situation, names).conflicts
                return [*dict.fromkeys(map(str, disputes))]
            view = mediator.delegate(Stakeholder).view(situation, name)
            context.progress(next(heard), len(names), name)
            return Perspective(
                id=f"perspective-{names.index(name) + 1}",
                stakeholder=name,
                confidence=share(view.confidence),
                **view.model_dump(exclude={"confidence"}),
            )

        # The conflicts are sought meanwhile, so that all of it takes one reply's time.
        found = side_by_side(hear, [*names, None] if names[1:] else [*names])
        conflicts = found.pop() if names[1:] else []
        return Perspectives(perspectives=found, count=len(found), conflicts=conflicts)

    return consult(
        Mediator,
        "perspectives",
        situation,
        work,
        Mediator.stakeholders,
        Stakeholder.view,
        Mediator.conflicts,
    )
