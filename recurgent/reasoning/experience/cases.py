"""Problems with their solutions, and the agent that fits an old solution to a new problem."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from ..records import Records, database
from .likeness import same_domain, similarities
from .recording import Problem
from .trajectories import text_of

Origin = Literal["built_in", "session", "cycle"]
Strategy = Literal["direct", "substitute", "transform", "combine"]


class Solution(BaseModel):
    description: str
    approach: str = ""
    steps: list[str] = []


class Case(BaseModel):
    case_id: str
    domain: str
    problem: Problem
    solution: Solution
    origin: Origin = Field("built_in", description="A `cycle` case is a model's proposal.")
    times_used: int = 0
    success_rate: float | None = Field(
        default=None, description="Null until a session reports on it."
    )
    similarity: float = Field(default=0, description="A heuristic from 0 to 1.")


class Adaptation(BaseModel):
    approach: str = Field(min_length=1, max_length=200)
    steps: list[str] = Field(min_length=1, max_length=8)
    description: str = Field(min_length=1, max_length=1000)
    strategy: Strategy


class Adapter(Agent):
    """Solves a new problem with what solved similar ones."""

    @judge
    def adapt(self, past_cases: list[dict[str, Any]], new_problem: dict[str, Any]) -> Adaptation:
        """Adapt the past solutions to the new problem, in its own terms and within its constraints.
        Name the approach, give the steps, and sum the solution up in a sentence. The strategy is
        direct if a solution fits as it is, substitute if only details change, transform if steps
        change, and combine if you drew on several cases.
        """
        raise NotImplementedError


_CASES = Records("case", Case, "CASE_NOT_FOUND")


def similar(description: str, details: str, domain: str, least: float) -> list[Case]:
    """The most alike first. Among equals, those that are known to work."""
    kept = _built_in() | {case.case_id: case for case in _CASES.all()}
    # The built-in cases hold in any branch of software, by whatever name it goes.
    cases = [c for c in kept.values() if c.origin == "built_in" or same_domain(domain, c.domain)]
    # Details may add to a likeness, and never water it down.
    brief = similarities(description, [case.problem.description for case in cases])
    whole = similarities(f"{description}\n{details}", [text_of(case.problem) for case in cases])
    found = [
        case.model_copy(update={"similarity": score})
        for case, score in zip(cases, map(max, brief, whole), strict=True)
        if score >= least
    ]
    return sorted(found, key=lambda case: (-case.similarity, -(case.success_rate or 0)))


def retain(problem: Problem, domain: str, solution: Solution, origin: Origin) -> str:
    """The case's id. The same solution to the same problem is kept once."""
    key = ascii((problem.description, domain, solution.description))
    id = f"case-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    case = Case(case_id=id, domain=domain, problem=problem, solution=solution, origin=origin)
    with database().writing():
        return (_CASES.find(id) or _CASES.put(id, case)).case_id


def report(id: str, worked: bool) -> None:
    with database().writing():
        case = _CASES.find(id) or _built_in().get(id) or _CASES.get(id)
        used, wins = case.times_used + 1, round((case.success_rate or 0) * case.times_used) + worked
        update = {"times_used": used, "success_rate": wins / used}
        _CASES.put(case.case_id, case.model_copy(update=update))


@functools.cache
def _built_in() -> dict[str, Case]:
    entries = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return {entry["case_id"]: Case(**entry) for entry in entries}
