"""The agent that breaks problems into steps."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from .answers import Level, Sentence
from .named_answers import answer_each

Domain = Literal["debugging", "proof", "architecture", "research", "general"]
ProblemType = Literal[
    "decomposable", "meta", "creative", "emotional", "tacit", "chaotic", "value_conflict"
]


class Triage(BaseModel):
    reason: Sentence
    domain: Domain
    problem_type: ProblemType


class Step(BaseModel):
    how_to_do_it: Sentence
    complexity: Level


class Approach(BaseModel):
    approach: Sentence


class Planner(Agent):
    """Turns problems into concrete steps."""

    @judge
    def triage(self, problem: str) -> Triage:
        """Say in one sentence what kind of work the problem needs. Then name its domain and type.
        It is decomposable if working step by step would help, as it does with most problems.
        """
        raise NotImplementedError

    def plan(self, problem: str, stages: list[str]) -> dict[str, Step]:
        """Write one plan for this problem. For each stage, name a concrete action in one sentence
        and in new words. Each builds on the stages before it, and repeats none of them.
        """
        return answer_each(self.plan, {"problem": problem, "stages": stages}, stages, Step)

    @judge
    def approach(self, problem: str, problem_type: str) -> Approach:
        """Steps would not help with this problem. Say in two sentences what would."""
        raise NotImplementedError
