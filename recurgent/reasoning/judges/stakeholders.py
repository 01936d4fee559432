"""The agents that speak for those whom a situation affects."""

from __future__ import annotations

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...runtime.declaration import judge
from .answers import Grade, Phrase, Points, Sentence


class Parties(BaseModel):
    stakeholders: list[Phrase] = Field(min_length=1, max_length=5)


class Disputes(BaseModel):
    conflicts: Points


class View(BaseModel):
    viewpoint: Sentence
    concerns: Points
    priorities: Points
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
        """Where do these stakeholders want opposite things? Write one sentence for each conflict,
        saying who wants what.
        """
        raise NotImplementedError


class Stakeholder(Agent):
    """Speaks for one party, and for that party alone."""

    @judge
    def view(self, situation: str, speaking_for: str) -> View:
        """Say in one sentence how this party sees the situation. Briefly list what worries them,
        what they want most and what limits them. Grade how sure you are of this.
        """
        raise NotImplementedError
