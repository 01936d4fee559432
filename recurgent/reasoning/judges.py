"""The agents that read prose for the engines. They translate and estimate; the engines decide."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from ..errors import UsageError
from ..runtime import dispatch
from ..runtime.agent import Agent
from ..runtime.declaration import judge
from ..tools import context

Judge = TypeVar("Judge", bound=Agent)
Value = TypeVar("Value")


def consult(kind: type[Judge], task: str, subject: Any, work: Callable[[Judge], Value]) -> Value:
    """Have a judge do some `work`, as one logged call under one budget, with the server's model."""
    agent = kind(**context.settings())
    value: Value = dispatch.invoke(agent._core, task, (subject,), {}, answer=lambda *_: work(agent))
    return value


def _formula(text: str) -> str:
    from .engines import formulas, logic

    try:
        logic.require_well_formed(formulas.parse(text))
    except UsageError as error:
        raise ValueError(str(error)) from None
    return text


Name = Annotated[str, Field(min_length=1, max_length=200)]


class Arrow(BaseModel):
    cause: Name
    effect: Name
    direction: Literal["raises", "lowers", "unclear"]


class Arrows(BaseModel):
    links: list[Arrow]


class Study(BaseModel):
    cause: Name
    effect: Name
    cause_was_randomly_assigned: bool
    possible_common_causes: list[Name] = Field(max_length=8)


class Translated(BaseModel):
    formula: Annotated[str, AfterValidator(_formula)]


class Formalizer(Agent):
    """Translates prose into formal terms, adding nothing and leaving nothing out."""

    @judge
    def formula(self, names_so_far: list[str], sentence: str) -> Translated:
        """Write the sentence as one first-order formula. Reuse the names so far where they fit.
        Use forall, exists, not, and, or, ->, and comparisons. Examples:
        "Birds sing" is `forall x (Bird(x) -> Sings(x))`.
        "Pluto does not sing" is `not Sings(pluto)`.
        "The width is at most 5" is `width <= 5`.
        """
        raise NotImplementedError

    @judge
    def links(self, names_so_far: list[str], sentence: str) -> Arrows:
        """List each cause and effect that the sentence states, as short noun phrases, and whether
        more of the cause raises or lowers the effect. Reuse the names so far where they fit.
        """
        raise NotImplementedError

    @judge
    def study(self, observation: str) -> Study:
        """Name the supposed cause and its effect as short noun phrases. Say whether the text states
        that the cause was assigned at random. List other things that could cause both.
        """
        raise NotImplementedError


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
