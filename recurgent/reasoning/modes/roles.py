"""The children that modes and graphs of thoughts delegate to."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...runtime.agent import Agent
from ...signatures.declaration import judge
from ..fields import ThinkingMode

WIDTH = 3

Words = Annotated[str, Field(min_length=1)]
Mark = Annotated[int, Field(ge=0, le=10)]
#: Steps as a model sees them: a thought each, with any answer and objection.
Steps = list[dict[str, str]]


class Attempt(BaseModel):
    # Anthropic may refuse a request for the model's own reasoning, and suggests asking for this.
    justification: Words
    answer: Words

    @property
    def thought(self) -> str:
        return self.justification


class Proposal(BaseModel):
    thought: Words
    answer: Words
    finished: bool


class Proposals(BaseModel):
    proposals: list[Proposal] = Field(min_length=1, max_length=WIDTH)


class Idea(BaseModel):
    thought: Words
    confidence: Mark


class Ideas(BaseModel):
    ideas: list[Idea] = Field(min_length=1, max_length=10)


class Proposer(Agent):
    """Works on problems, briefly and concretely. Never repeats what was objected to."""

    @judge
    def attempt(self, problem: str, steps_so_far: Steps) -> Attempt:
        """Solve the problem, building on any steps so far. Give a `justification` of your answer
        in a few sentences, and the answer alone as `answer`.
        """
        raise NotImplementedError

    @judge
    def step(self, problem: str, steps_so_far: Steps, dead_ends: Steps) -> Proposal:
        """Carry the solution of the problem further, unlike any dead end. As `thought`, do the work
        in a few sentences, with its results, and do not merely plan it. Then give your best answer
        to the whole problem as `answer`, and whether the problem is `finished`.
        """
        raise NotImplementedError

    @judge
    def branches(self, problem: str, steps_so_far: Steps, already_tried: list[str]) -> Proposals:
        """Propose three rival approaches to the problem, building on any steps so far, and unlike
        those already tried. Each must stand alone. For each, give the idea in a sentence as
        `thought`, the whole problem's answer that it leads to as `answer`, and whether the problem
        is then `finished`.
        """
        raise NotImplementedError

    @judge
    def ideas(self, problem: str, thought: str, count: int) -> Ideas:
        """Continue the thought in `count` different ways that help with the problem, a sentence
        each. Rate your confidence in each from 0 to 10.
        """
        raise NotImplementedError

    # The draft comes first, since a small model tends to give back its first input.
    @judge
    def improve(self, draft: str, problem: str) -> Idea:
        """Write a better version of the draft, in a few sentences: keep what it says, and make it
        more exact. Rate your confidence in it from 0 to 10.
        """
        raise NotImplementedError


class Review(BaseModel):
    finding: Words
    has_mistake: bool


class Critic(Agent):
    """Checks reasoning for real mistakes, and does not quibble."""

    @judge
    def review(self, problem: str, steps: Steps) -> Review:
        """Check the last step against the problem. Say in a sentence what you find, and whether
        the step has a mistake or leads nowhere.
        """
        raise NotImplementedError


class Heresy(BaseModel):
    assumption: Words
    instead: Words


class Heresies(BaseModel):
    assumptions: list[Heresy] = Field(min_length=1, max_length=WIDTH)


class Rebel(Agent):
    """Questions what everybody takes for granted."""

    @judge
    def overturn(self, problem: str, steps: Steps) -> Heresies:
        """Name three assumptions that the usual approach to the problem, or the steps, take for
        granted. For each, say in a sentence what to do `instead` if it is false.
        """
        raise NotImplementedError


class Score(BaseModel):
    score: Mark


class Marks(BaseModel):
    confidence: Mark
    validity: Mark
    relevance: Mark
    novelty: Mark


class Scorer(Agent):
    """Rates reasoning strictly. 0 is worthless, 5 is a toss-up and 10 is certain."""

    @judge
    def promise(self, problem: str, steps: Steps) -> Score:
        """From 0 to 10, how likely are the steps to lead to a right answer to the problem?"""
        raise NotImplementedError

    @judge
    def marks(self, problem: str, thought: str) -> Marks:
        """Rate the thought from 0 to 10: your confidence that it is true, the validity of its
        logic, its relevance to the problem, and its novelty.
        """
        raise NotImplementedError


class Synthesizer(Agent):
    """Joins lines of reasoning, keeping what is right in each."""

    @judge
    def conclude(self, problem: str, lines: Steps) -> Attempt:
        """Combine the lines into one solution of the problem. Give a `justification` of your
        answer in a few sentences, and the answer alone as `answer`.
        """
        raise NotImplementedError

    @judge
    def merge(self, problem: str, thoughts: list[str]) -> Idea:
        """Sum up what the thoughts say about the problem, in a few sentences. Do not repeat the
        problem. Rate your confidence in the summary from 0 to 10.
        """
        raise NotImplementedError


class Route(BaseModel):
    kind: Literal["code", "research", "quick", "other"]
    mode: ThinkingMode


class Glance(BaseModel):
    answer: Words
    confidence: Mark
    complexity: Mark


class Intuition(Agent):
    """Sizes up problems at a glance."""

    @judge
    def route(self, modes: dict[str, str], problem: str) -> Route:
        """Say what kind of task the problem is (about code, open research, a quick question, or
        other), and which of the modes suits it best.
        """
        raise NotImplementedError

    @judge
    def glance(self, problem: str) -> Glance:
        """Give your first answer, briefly. Rate from 0 to 10 your confidence in it, and the
        problem's complexity: 0 is a known fact, and 10 needs many careful steps.
        """
        raise NotImplementedError
