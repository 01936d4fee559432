"""One problem's steps, and the moves that every mode is made of."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ...errors import UsageError
from ...runtime.agent import Agent
from ...runtime.hosting import side_by_side
from ...signatures.previews import cut
from ...tools import context
from .roles import Attempt, Critic, Proposal, Proposer, Rebel, Scorer, Steps, Synthesizer
from .solution import Step

Child = TypeVar("Child", bound=Agent)
Check = Callable[[str], Any]


class Passed(Exception):
    """An answer has passed the user's check, which ends the search wherever it stands."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Inquiry:
    """Children answer side by side, but steps are added and checked in one thread, in order."""

    def __init__(self, problem: str, check: Check | None, leader: Agent) -> None:
        self.problem, self.check = problem, check
        #: The agent whose children do the work.
        self.leader = leader
        self.steps: list[Step] = []
        #: What the check said of each answer that it rejected.
        self._failures: dict[str | None, str] = {}

    def attempt(self, after: Sequence[Step | None]) -> list[Step]:
        """A whole solution from each of the starting points."""
        attempts = side_by_side(
            lambda step: self._child(Proposer).attempt(self.problem, self._way_to(step)), after
        )
        return [self._add("proposer", [at], each) for at, each in zip(after, attempts, strict=True)]

    def advance(self, after: Step | None, dead_ends: Sequence[Step] = ()) -> Step:
        proposal = self._child(Proposer).step(
            self.problem, self._way_to(after), self._shown(dead_ends)
        )
        return self._add("proposer", [after], proposal)

    def branch(self, after: Sequence[Step | None]) -> list[Step]:
        """Several next steps from each of the starting points, without those already taken."""
        replies = side_by_side(
            lambda step: self._child(Proposer).branches(self.problem, self._way_to(step)), after
        )
        proposals = [
            (step, proposal)
            for step, reply in zip(after, replies, strict=True)
            for proposal in reply.proposals
        ]
        added = [self._add("proposer", [step], p) for step, p in proposals if self._is_new(p)]
        return added or [self._add("proposer", [proposals[0][0]], proposals[0][1])]

    def rebel(self, against: Step | None) -> list[Step]:
        reply = self._child(Rebel).overturn(self.problem, self._way_to(against))
        return [
            self._keep("rebel", [against], f"Assumed: {each.assumption} Instead: {each.instead}")
            for each in reply.assumptions
        ]

    def synthesize(self, steps: Sequence[Step]) -> Step:
        conclusion = self._child(Synthesizer).conclude(self.problem, self._shown(steps))
        return self._add("synthesizer", steps, conclusion)

    def stands(self, step: Step) -> bool:
        """Whether nobody objects. What the check has rejected needs no critic."""
        if not step.objection:
            review = self._child(Critic).review(self.problem, self._way_to(step))
            step.objection = review.finding if review.has_mistake else None
        return not step.objection

    def rank(self, steps: Sequence[Step]) -> list[Step]:
        """The best first. A tie goes to what is finished, then to the commonest answer."""

        def score(step: Step) -> None:
            step.score = self._child(Scorer).promise(self.problem, self._way_to(step)).score / 10

        side_by_side(score, [step for step in steps if step.score is None and not step.objection])
        votes = Counter(step.answer for step in self.steps)
        return sorted(
            steps,
            key=lambda step: (
                not step.objection,
                step.score or 0,
                step.finished,
                votes[step.answer],
            ),
            reverse=True,
        )

    def ends(self, step: Step) -> bool:
        return step.finished and not step.objection

    def _is_new(self, proposal: Proposal) -> bool:
        said = proposal.thought, proposal.answer.strip(), proposal.finished
        return all((step.thought, step.answer, step.finished) != said for step in self.steps)

    def _child(self, kind: type[Child]) -> Child:
        child: Child = self.leader.delegate(kind)
        return child

    def _way_to(self, step: Step | None) -> Steps:
        way = []
        while step:
            way.append(step)
            step = self.steps[step.parents[0] - 1] if len(step.parents) == 1 else None
        return self._shown(reversed(way))

    def _shown(self, steps: Iterable[Step]) -> Steps:
        shown = []
        for step in steps:
            shown.append(
                step.model_dump(include={"thought", "answer", "objection"}, exclude_none=True)
            )
            if not step.objection and step.answer in self._failures:
                shown[-1]["answer_is_wrong"] = self._failures[step.answer]
        return shown

    def _add(self, by: str, parents: Iterable[Step | None], attempt: Attempt) -> Step:
        step = self._keep(by, parents, attempt.thought)
        step.answer, step.finished = attempt.answer.strip(), getattr(attempt, "finished", True)
        if self.check:
            if not (failure := _failure(self.check, step.answer)):
                raise Passed(step)
            self._failures[step.answer] = failure
            # The answer of an unfinished step is only a guess, so the step itself may be sound.
            step.objection = failure if step.finished else None
        return step

    def _keep(self, by: str, parents: Iterable[Step | None], thought: str) -> Step:
        ids = [parent.id for parent in parents if parent]
        self.steps.append(step := Step(id=len(self.steps) + 1, parents=ids, by=by, thought=thought))
        context.progress(step.id, None, f"step {step.id}, by the {by}")
        return step


def _failure(check: Check, answer: str) -> str | None:
    try:
        verdict = check(answer)
    except Exception as error:  # A model's answer may be anything, so checks do raise.
        return cut(f"The check fails: {type(error).__name__}: {error}", 500)
    if inspect.iscoroutine(verdict):
        verdict.close()
        raise UsageError("`check` must be a plain function, not an async one.")
    if isinstance(verdict, str | tuple):
        # Both `"wrong sum"` and `(False, why)` are true to Python.
        raise UsageError(
            f"`check` returned a {type(verdict).__name__}. Return True or False, or raise an "
            "error whose message says what is wrong."
        )
    return None if verdict else "The check rejects this answer."
