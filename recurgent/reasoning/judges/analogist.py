"""The agent that carries ideas from one field to another."""

from __future__ import annotations

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from .answers import Grade, Phrase, Points, Sentence


class Counterpart(BaseModel):
    thing_in_source: Phrase
    thing_in_target: Phrase


class Likeness(BaseModel):
    how_the_source_solves_it: Sentence
    counterparts: list[Counterpart] = Field(min_length=1, max_length=5)
    advice_for_target: Sentence
    strength: Grade


class Transfer(BaseModel):
    advice_for_new_context: Points
    changes_needed: Points
    fit: Grade


class Analogist(Agent):
    """Sees the same structure in different fields, and where the likeness ends."""

    @judge
    def likeness(self, source: str, target: str, constraints: list[str]) -> Likeness:
        """Say how people in the source field solve a problem like the target problem. Pair the
        things that take part in that with their counterparts in the target, as short nouns. Then
        advise how to solve the target problem in the same way.
        """
        raise NotImplementedError

    @judge
    def transfer(self, source: str, analogy: str, new_context: str) -> Transfer:
        """Use the analogy to advise on the new context, in that context's own terms. Say what to
        do there, and what to change because it differs from the source. Grade how well it fits.
        """
        raise NotImplementedError
