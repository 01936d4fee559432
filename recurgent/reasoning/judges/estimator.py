"""The agent that supplies the chances and scores that a caller left out."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from ..fields import Probability
from .answers import Grade, share
from .named_answers import answer_each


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

    def scores(
        self, question: str, option: dict[str, Any], criteria: dict[str, str]
    ) -> dict[str, Probability]:
        """Rate this one option, going by what the question says. For each criterion, grade how much
        of it the option has, whether or not that is good: a dear option has a high cost, and a safe
        one a low risk.
        """
        given = {"question": question, "option": option, "criteria": criteria}
        grades = answer_each(self.scores, given, criteria, Grade)
        return {id: share(grade) for id, grade in grades.items()}
