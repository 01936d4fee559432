"""The agent that supplies the chances and scores that a caller left out."""

from __future__ import annotations

import json
from typing import Any

from pydantic import BaseModel, Field, create_model

from ...runtime.agent import Agent
from ...runtime.hosting import logged
from ...runtime.llm import judging
from ...runtime.llm.prompts import JUDGE_HEADING
from ...signatures.declaration import judge
from .answers import Grade, share

_SCORES = f"""{JUDGE_HEADING}scores(question, option, criteria)

Rate this one option, going by what the question says. For each criterion, grade how much of it the
option has, whether or not that is good: a dear option has a high cost, and a safe one a low risk.

The input, as JSON: """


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
    ) -> dict[str, float]:
        """From 0 to 1 for each criterion. Not a declared judge, as they are its reply's fields."""
        fields: dict[str, Any] = {
            f"score_{at}": (Grade, Field(alias=id)) for at, id in enumerate(criteria)
        }
        shape = create_model("Scores", **fields)
        given = {"question": question, "option": option, "criteria": criteria}
        asked = _SCORES + json.dumps(given, ensure_ascii=False)
        reply = logged(self, "scores", option, lambda call: judging.ask(call, asked, shape))
        return {id: share(grade) for id, grade in reply.model_dump(by_alias=True).items()}
