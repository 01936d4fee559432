"""The agent that thinks about time."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from .answers import Points, Sentence
from .quotes import quotable

Horizon = Literal["days-weeks", "months", "years", "decades"]


class Span(BaseModel):
    horizon: Horizon


class Outlook(BaseModel):
    short_term_view: Sentence
    long_term_view: Sentence
    tradeoffs: Points
    recommendation: Sentence


class Timing(BaseModel):
    reason: Sentence
    recommendation: Sentence


class Lag(BaseModel):
    effect: str = Field(max_length=200)
    shows_within: Literal["days-weeks", "months", "years"]


class Lags(BaseModel):
    lags: list[Lag] = Field(max_length=15)

    @model_validator(mode="after")
    def _one_for_each_effect(self) -> Self:
        given, effects = {lag.effect for lag in self.lags}, quotable.get()
        if given != {*effects}:
            raise ValueError(f"give one entry for each of {[*effects]}, spelled so")
        return self


class Forecaster(Agent):
    """Weighs what matters soon against what matters later."""

    @judge
    def horizon(self, span_of_time: str) -> Span:
        """Choose the horizon that is nearest to this span of time."""
        raise NotImplementedError

    @judge
    def outlook(self, situation: str, horizon: str) -> Outlook:
        """For someone who plans over this horizon, say in a sentence each what will happen at
        first and what will happen later. List the tradeoffs, and recommend what to do.
        """
        raise NotImplementedError

    @judge
    def timing(self, situation: str, known: list[str]) -> Timing:
        """When is the best time to act, given what is known? As the reason, say which times would
        be risky or too late. Then recommend what to do and when, avoiding those times.
        """
        raise NotImplementedError

    @judge
    def lags(self, setting: str, changed: list[str], effects: list[str]) -> Lags:
        """For each of the effects, once and spelled as given, say how soon after the change it
        shows.
        """
        raise NotImplementedError
