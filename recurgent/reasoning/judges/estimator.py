"""The agent that supplies the chances that a caller left out."""

from __future__ import annotations

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...runtime.declaration import judge


class Chance(BaseModel):
    percent: int = Field(ge=1, le=99)


class Estimator(Agent):
    """Estimates chances soberly."""

    @judge
    def likelihood(self, suppose: str, observation: str) -> Chance:
        """Suppose that the first is true. How likely is the observation then, in percent?"""
        raise NotImplementedError

    @judge
    def survival(self, claim: str, assumption_that_fails: str) -> Chance:
        """Suppose that the assumption turns out false. How likely is it, in percent, that the
        claim still holds? Go by what the assumption means, not by its wording or length.
        """
        raise NotImplementedError
