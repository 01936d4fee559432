"""The agent that carries ideas from one field to another."""

from __future__ import annotations

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...runtime.declaration import judge
from .answers import Grade, Phrase, Points, Sentence


class Counterpart(BaseModel):
    in_source: Phrase
    in_target: Phrase


class Likeness(BaseModel):
    counterparts: list[Counterpart] = Field(min_length=1, max_length=5)
    insight: Sentence
    strength: Grade


class Transfer(BaseModel):
    lessons: Points
    adaptations: Points
    fit: Grade


class Analogist(Agent):
    """Sees the same structure in different fields, and where the likeness ends."""

    @judge
    def likeness(self, source: str, target: str, constraints: list[str]) -> Likeness:
        """Pair things in the source field with the things that play the same part in the target
        problem, in a few words each. Say what this suggests for solving the problem.
        """
        raise NotImplementedError

    @judge
    def transfer(self, source: str, analogy: str, new_context: str) -> Transfer:
        """Apply the analogy to the new context. In short sentences, say which lessons carry over
        and what must be done differently there. Grade how well it fits.
        """
        raise NotImplementedError
