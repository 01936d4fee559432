"""`decompose-problem`, in the `planning` group."""

from __future__ import annotations

import functools
import tomllib
from importlib import resources
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...tools import tool
from ..fields import Success, Text, new_id
from ..judges import consult
from ..judges.answers import Level
from ..judges.planner import Domain, Planner, ProblemType, Step


class Subproblem(BaseModel):
    id: str
    stage: str
    description: str
    complexity: Level
    priority: Level = Field(description="A heuristic: high if most steps wait for it, low if none.")
    status: Literal["pending"] = "pending"
    solution: str | None = None


class Dependency(BaseModel):
    from_subproblem: str = Field(description="The earlier one.")
    to_subproblem: str
    type: Literal["required", "informative"]


class Decomposition(BaseModel):
    id: str
    problem: str
    subproblems: list[Subproblem]
    dependencies: list[Dependency]
    solution_path: list[str]


class Decomposed(Success):
    can_decompose: bool
    problem_type: ProblemType
    detected_domain: Domain
    domain_was_explicit: bool
    decomposition: Decomposition | None = None
    reason: str | None = Field(default=None, description="This and the rest: if it declines.")
    approach: str | None = None
    suggested_tools: list[str] = Field(default_factory=list)


@tool(
    "decompose-problem",
    read_only=True,
    judges=True,
    example={"problem": "The nightly build fails at times."},
)
def decompose_problem(
    problem: Annotated[Text, "The problem, in words."],
    domain: Annotated[Domain | None, Field(description="If left out, a model chooses.")] = None,
) -> Decomposed:
    """Break a problem into ordered steps, on its domain's template. Without a `domain`, it may
    decline a problem that steps would not help with, and say what would.
    """

    def work(planner: Planner) -> Decomposed:
        if domain:
            return planned(planner, domain)
        triage = planner.triage(problem)
        if triage.problem_type == "decomposable":
            return planned(planner, triage.domain)
        return Decomposed(
            can_decompose=False,
            problem_type=triage.problem_type,
            detected_domain=triage.domain,
            domain_was_explicit=False,
            reason=triage.reason,
            approach=planner.approach(problem, triage.problem_type).approach,
            suggested_tools=_templates()["instead"][triage.problem_type],
        )

    def planned(planner: Planner, chosen: Domain) -> Decomposed:
        template = _templates()["domains"][chosen]
        steps = [*planner.plan(problem, _stages(chosen)).values()]
        return Decomposed(
            can_decompose=True,
            problem_type="decomposable",
            detected_domain=chosen,
            domain_was_explicit=bool(domain),
            decomposition=_assembled(problem, template, steps),
        )

    subject = {"problem": problem, "stages": _stages(domain or "general")}
    questions: list[Any] = (
        [Planner.plan] if domain else [Planner.triage, Planner.plan, Planner.approach]
    )
    return consult(Planner, "decompose", subject, work, *questions)


def _stages(domain: Domain) -> list[str]:
    return [each["stage"] for each in _templates()["domains"][domain]]


def _assembled(problem: str, template: list[dict[str, Any]], steps: list[Step]) -> Decomposition:
    stages = dict(enumerate(template, 1))
    awaited: dict[int, set[int]] = {}
    for number, stage in stages.items():
        awaited[number] = {n for need in stage.get("needs", ()) for n in (need, *awaited[need])}
    waiting = {number: sum(number in each for each in awaited.values()) for number in stages}
    subproblems = [
        Subproblem(
            id=f"step-{number}",
            stage=stages[number]["stage"],
            description=step.how_to_do_it,
            complexity=step.complexity,
            priority="high" if 2 * count >= len(stages) else "medium" if count else "low",
        )
        for (number, count), step in zip(waiting.items(), steps, strict=True)
    ]
    kinds: dict[str, Any] = {"needs": "required", "uses": "informative"}
    return Decomposition(
        id=new_id("decomposition"),
        problem=problem,
        subproblems=subproblems,
        dependencies=[
            Dependency(from_subproblem=f"step-{first}", to_subproblem=f"step-{then}", type=kind)
            for then, stage in stages.items()
            for key, kind in kinds.items()
            for first in stage.get(key, ())
        ],
        solution_path=[each.id for each in subproblems],
    )


@functools.cache
def _templates() -> dict[str, Any]:
    file = resources.files(__package__).joinpath("decomposition.toml")
    return tomllib.loads(file.read_text(encoding="utf-8"))
