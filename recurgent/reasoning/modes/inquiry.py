"""One problem's steps, and the moves that every mode is made of."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ...errors import UsageError
from ...runtime.agent import Agent
from ...runtime.hosting import side_by_side
from ...runtime.llm import models
from ...signatures.previews import cut
from ...tools import context
from . import computing
from .roles import Attempt, Critic, Proposal, Proposer, Rebel, Scorer, Steps, Synthesizer
from .solution import PROGRAMMER, Step

Child = TypeVar("Child", bound=Agent)
Check = Callable[[str], Any]


class Settled(Exception):
    """The check has passed an answer, or programs agree on one. That ends the search."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Inquiry:
    """Children answer side by side, but steps are added and checked in one thread, in order."""

    def __init__(self, problem: str, check: Check | None, leader: Agent, may_compute: bool) -> None:
        self.problem, self.check = problem, check
        #: The agent whose children do the work.
        self.leader = leader
        self.steps: list[Step] = []
        #: What the check said of each answer that it rejected.
        self._failures: dict[str | None, str] = {}
        self._may_compute = may_compute

    def compute(self) -> None:
        """Try to settle the problem with programs. Only the first call does anything."""
        if not self._may_compute:
            return
        self._may_compute, steps = False, []
        for batch in computing.batches(self.leader, self.problem, bool(self.check)):
            for run in batch:
                steps.append(step := self._keep(PROGRAMMER, [], run.code))
                step.objection = run.failure
                if run.answer is not None:
                    self._conclude(step, run.answer, finished=True)
            if not self.check:
                _settle_by_vote(steps, least_lead=2)
        if not self.check:
            _settle_by_vote(steps, least_lead=1)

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
        """The new next steps from each of the starting points. There may be none."""
        added = []
        # The requests go one after another, so that each is shown what the others proposed.
        for start in after:
            tried = [cut(_gist(step), 200) for step in self._proposed()]
            reply = self._child(Proposer).branches(self.problem, self._way_to(start), tried)
            added += [self._add("proposer", [start], p) for p in reply.proposals if self._is_new(p)]
        return added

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
            self.compute()
            review = self._child(Critic).review(self.problem, self._way_to(step))
            step.objection = review.finding if review.has_mistake else None
        return not step.objection

    def rank(self, steps: Sequence[Step]) -> list[Step]:
        """The best first. A tie goes to what is finished, then to the commonest answer.

        A model scores them only if there is no check, and programs cannot settle the problem.
        """

        def score(step: Step) -> None:
            step.score = self._child(Scorer).promise(self.problem, self._way_to(step)).score / 10

        self.compute()
        # A small model rates nearly everything 10 of 10, so its scores are not asked for.
        if not (self.check or models.is_small(self.leader._internals)):
            side_by_side(score, [it for it in steps if it.score is None and not it.objection])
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
        known = {_gist(step).replace(" ", "") for step in self._proposed()}
        return _gist(proposal).replace(" ", "") not in known

    def _proposed(self) -> list[Step]:
        return [step for step in self.steps if step.by == "proposer"]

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

    def _add(self, by: str, parents: Iterable[Step | None], attempt: Attempt | Proposal) -> Step:
        step = self._keep(by, parents, attempt.thought)
        self._conclude(step, attempt.answer.strip(), getattr(attempt, "finished", True))
        return step

    def _conclude(self, step: Step, answer: str, finished: bool) -> None:
        step.answer, step.finished = answer, finished
        if self.check:
            if not (failure := self._failures.get(answer) or _failure(self.check, answer)):
                raise Settled(step)
            self._failures[step.answer] = failure
            # The answer of an unfinished step is only a guess, so the step itself may be sound.
            step.objection = failure if step.finished else None

    def _keep(self, by: str, parents: Iterable[Step | None], thought: str) -> Step:
        ids = [parent.id for parent in parents if parent]
        self.steps.append(step := Step(id=len(self.steps) + 1, parents=ids, by=by, thought=thought))
        context.progress(step.id, None, f"step {step.id}, by the {by}")
        return step


def _settle_by_vote(programs: list[Step], least_lead: int) -> None:
    """One program alone settles nothing, since nothing else has tested it."""
    votes = Counter[str | None](step.answer for step in programs if step.answer is not None)
    first, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
    if first > 1 and first - second >= least_lead:
        winner = next(step for step in programs if votes[step.answer] == first)
        winner.score = first / len(programs)
        raise Settled(winner)


def _gist(step: Step | Proposal) -> str:
    """A finished step is known by its answer, and any other by its thought."""
    return str(step.answer if step.finished else step.thought).strip()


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
