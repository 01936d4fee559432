"""The agent that breaks problems into steps."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from .answers import Level, Sentence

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

    @judge
    def step(self, problem: str, stage: str) -> Step:
        """Explain in one sentence how to carry out this one stage of the work on this problem.
        Name a concrete action, in new words.
        """
        raise NotImplementedError

    @judge
    def approach(self, problem: str, problem_type: str) -> Approach:
        """Steps would not help with this problem. Say in two sentences what would."""
        raise NotImplementedError
