"""The agents that speak for those whom a situation affects."""

from __future__ import annotations

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from .answers import Grade, Phrase, Points, Sentence


class Parties(BaseModel):
    stakeholders: list[Phrase] = Field(min_length=1, max_length=5)


class Dispute(BaseModel):
    one_party: Phrase
    wants: Phrase
    other_party: Phrase
    wants_instead: Phrase

    def __str__(self) -> str:
        return f"{self.one_party}: {self.wants} / {self.other_party}: {self.wants_instead}"


class Disputes(BaseModel):
    conflicts: list[Dispute] = Field(max_length=3)


class View(BaseModel):
    viewpoint: Sentence
    concerns: list[Sentence] = Field(min_length=1, max_length=3)
    priorities: list[Sentence] = Field(min_length=1, max_length=3)
    constraints: Points
    confidence: Grade


class Mediator(Agent):
    """Knows who has a stake in a situation, and where their interests collide."""

    @judge
    def stakeholders(self, situation: str) -> Parties:
        """Name the different groups of people that the situation affects most, in a few words
        each.
        """
        raise NotImplementedError

    @judge
    def conflicts(self, situation: str, stakeholders: list[str]) -> Disputes:
        """Where do these stakeholders want opposite things? For each different conflict, name the
        two parties, and the outcome that each of them hopes for.
        """
        raise NotImplementedError


class Stakeholder(Agent):
    """Speaks for one party, and for that party alone."""

    @judge
    def view(self, situation: str, speaking_for: str) -> View:
        """How would this party gain or lose by the situation? As the viewpoint, give their opinion
        of it in one short sentence. Then list their concerns, priorities and constraints.
        """
        raise NotImplementedError
