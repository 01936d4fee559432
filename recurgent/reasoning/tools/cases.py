"""Case-based reasoning, in the `experience` group."""

from __future__ import annotations

import json
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...tools import context, tool
from ..experience import cases
from ..experience.cases import Adapter, Case, Solution, Strategy
from ..experience.likeness import SIMILAR
from ..experience.recording import Problem
from ..fields import Background, Label, Probability, Text
from ..judges import consult
from .sessions import Lines

_CASES_ADAPTED = 3
_EXAMPLE = {"problem": {"description": "The tests fail in CI and nowhere else"}}


class NewProblem(BaseModel):
    description: Text
    context: Background = ""
    goals: Lines = []
    constraints: Lines = []
    features: dict[str, Any] = Field({}, max_length=100)

    def cases_like(self, domain: str, least: float) -> list[Case]:
        features = [json.dumps(self.features, ensure_ascii=False)] if self.features else []
        details = "\n".join([*self.goals, self.context, *self.constraints, *features])
        return cases.similar(self.description, details, domain, least)


class Retrieved(BaseModel):
    cases: list[Case]
    retrieved: int


@tool("retrieve-similar-cases", read_only=True, related=["perform-cbr-cycle"], example=_EXAMPLE)
def retrieve_similar_cases(
    problem: Annotated[NewProblem, "The new problem."],
    domain: Annotated[Label, "The field, such as `databases`."] = "",
    max_cases: Annotated[int, Field(ge=1, le=100), "How many to give at most."] = 5,
    min_similarity: Annotated[Probability, "Leave out what is less alike than this."] = SIMILAR,
) -> Retrieved:
    """Find past problems like this one, with their solutions."""
    found = problem.cases_like(domain, min_similarity)[:max_cases]
    return Retrieved(cases=found, retrieved=len(found))


class Cycle(BaseModel):
    retrieved: int
    best_case: Case | None = Field(default=None, description="Null if no case is similar.")
    adapted_solution: Solution | None = None
    strategy: Strategy | None = None
    confidence: float = Field(default=0, description="A heuristic: the best case's similarity.")
    case_id: str | None = Field(default=None, description="Of the new case, if it was retained.")


@tool(
    "perform-cbr-cycle",
    additive=True,
    judges=True,
    related=["retrieve-similar-cases"],
    example=_EXAMPLE,
)
def perform_cbr_cycle(
    problem: Annotated[NewProblem, "The new problem."],
    domain: Annotated[Label, "The field, such as `databases`."] = "",
    retain: Annotated[bool, "Keep the adapted solution as a case."] = True,
) -> Cycle:
    """Retrieve similar cases, have a model adapt their solutions, and retain that as a new case."""
    context.progress(0, 2, "retrieving")
    kept = Problem(description=problem.description, context=problem.context, goals=problem.goals)
    # An untried proposal of an earlier cycle is no experience to build on.
    found = [c for c in problem.cases_like(domain, SIMILAR) if c.origin != "cycle" or c.times_used]
    if not (found := [case for case in found if case.success_rate != 0][:_CASES_ADAPTED]):
        return Cycle(retrieved=0)
    context.progress(1, 2, "adapting")
    past = [case.model_dump(include={"problem", "solution"}) for case in found]
    new = problem.model_dump(exclude_defaults=True)
    adapted = consult(
        Adapter, "cycle", problem.description, lambda it: it.adapt(past, new), Adapter.adapt
    )
    solution = Solution(**adapted.model_dump(exclude={"strategy"}))
    id = cases.retain(kept, domain, solution, "cycle") if retain else None
    context.progress(2, 2, "done")
    return Cycle(
        retrieved=len(found),
        best_case=found[0],
        adapted_solution=solution,
        strategy=adapted.strategy,
        confidence=found[0].similarity,
        case_id=id,
    )
