"""From a problem to a `Solution`: choose a mode and a model, and run the search."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from ...errors import UsageError
from ...runtime.agent import Agent
from ...runtime.call import Call
from ...runtime.hosting import logged, trace_of
from ...runtime.llm.models import is_small
from ...tools import context, rubrics
from .choice import MODES, PURPOSES
from .inquiry import Check, Inquiry, Settled
from .roles import Critic, Intuition, Proposer, Route
from .solution import PROGRAMMER, Solution, Step
from .strategies import STRATEGIES

PROBLEM_LIMIT = 200_000
KINDS = ("code", "research", "quick")


class Reasoner(Agent):
    """Chooses the mode and the model for a problem."""

    def __init__(
        self, role: str | None = None, *, models: Mapping[str, str] | None = None, **settings: Any
    ) -> None:
        if unknown := {*(models or ())} - {*KINDS}:
            raise UsageError(f"`models` takes {', '.join(KINDS)}, and not {unknown.pop()!r}.")
        self._models: dict[str, str] = {}
        # As with every setting, a keyword comes before the environment.
        if not settings.get("model"):
            self._models = {kind: name for kind in KINDS if (name := _env(f"GOT_MODEL_{kind}"))}
            settings |= {"model": name} if (name := _env("GOT_MODEL")) else {}
        self._models |= models or {}
        super().__init__(role, **settings)

    def assign(self, problem: str, mode: str = "linear") -> tuple[str, dict[str, str]]:
        """The mode, and its agents' settings. A model is asked only if there is a choice."""
        if mode != "auto" and not self._models:
            return mode, {}
        route: Route = self.delegate(Intuition).route(PURPOSES, problem)
        model = self._models.get(route.kind)
        return route.mode if mode == "auto" else mode, {"model": model} if model else {}


def require_model(subject: Any, *questions: Callable[..., Any]) -> None:
    """For a tool that needs a Reasoner. With no model, `questions` become the tool's rubric."""
    if not _env("GOT_MODEL"):
        rubrics.require_model(subject, questions)


def solve(
    problem: str,
    mode: str = "auto",
    check: Check | None = None,
    *,
    models: Mapping[str, str] | None = None,
    **settings: Any,
) -> Solution:
    """Run a mode to a conclusion, as one logged call under one budget.

    `check(answer)` is the caller's verifier: an answer for which it is false, or raises, is never
    returned. `models` names a model for each kind of task. The rest are an agent's settings.
    """
    if check is not None and not callable(check):
        raise UsageError("`check` must be a function that takes an answer and says if it is right.")
    return _solve(Reasoner(models=models, **context.settings() | settings), problem, mode, check)


def develop(
    content: str, mode: str, key_points: Sequence[str], challenge: bool, may_compute: bool = True
) -> Solution:
    """Carry a thought to a conclusion. A weak one is challenged and redone, once."""
    problem = "\n".join([content, *(f"- {point}" for point in key_points)])
    require_model(problem, Proposer.attempt, Critic.review)
    reasoner = Reasoner(**context.settings())
    return _solve(reasoner, problem, mode, None, challenge, validation_threshold(), may_compute)


def validation_threshold() -> float:
    text = _env("AUTO_VALIDATION_THRESHOLD") or "0.5"
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"AUTO_VALIDATION_THRESHOLD must be a number from 0 to 1, not {text!r}.")


def _solve(
    reasoner: Reasoner,
    problem: str,
    mode: str,
    check: Check | None,
    challenge: bool = False,
    least_confidence: float = 0,
    may_compute: bool = True,
) -> Solution:
    if not (isinstance(problem, str) and problem.strip() and len(problem) <= PROBLEM_LIMIT):
        raise UsageError(f"A problem is text of 1 to {PROBLEM_LIMIT:,} characters.")
    if (name := str(mode).strip().lower()) not in (*MODES, "auto"):
        raise UsageError(f"The mode is auto or one of {', '.join(MODES)}, not {mode!r}.")

    def work(call: Call) -> Solution:
        chosen, best = name.replace("auto", "linear"), None
        inquiry = Inquiry(problem, check, reasoner, may_compute)
        # What programs settle needs no choice of mode, and none of a small model's poor prose.
        # With models by kind of task, the choice must come first, since it picks their model.
        if (name == "auto" or is_small(call.internals)) and not reasoner._models:
            best = _until_settled(inquiry.compute)
        if not best:
            chosen, settings = reasoner.assign(problem, name)
            inquiry.leader = reasoner.delegate(STRATEGIES[chosen], **settings)
            best = _search(inquiry, None, challenge)
        confidence = float(bool(best)) if check or not best else best.score
        is_computed = best is not None and best.by == PROGRAMMER
        is_weak = not is_computed and confidence is not None and confidence < least_confidence
        if is_weak and (again := _search(inquiry, best, challenge=True)):
            best, confidence = again, again.score
        rests_on, basis = _basis(inquiry, best)
        return Solution(
            answer=best.answer if best else None,
            verified=bool(best) if check else None,
            rests_on=rests_on,
            basis=basis,
            confidence=confidence,
            mode=chosen,
            steps=inquiry.steps,
            conclusion=best.id if best else None,
            was_redone=is_weak,
            trace_id=trace_of(call),
            model_calls=reasoner._internals.account.usage.model_calls,
        )

    return logged(reasoner, "solve", problem, work)


def _search(inquiry: Inquiry, start: Step | None, challenge: bool) -> Step | None:
    """The step with the answer, or None if the check let none pass."""

    def search() -> Step | None:
        best = inquiry.leader.search(inquiry, inquiry.rebel(start)[0] if challenge else start)
        if not best.finished:
            [best] = inquiry.attempt([best])
        [best] = inquiry.rank([best])
        return None if inquiry.check else best

    return logged(inquiry.leader, "search", inquiry.problem, lambda _: _until_settled(search))


def _until_settled(work: Callable[[], Step | None]) -> Step | None:
    try:
        return work()
    except Settled as settled:
        return settled.step


def _basis(
    inquiry: Inquiry, best: Step | None
) -> tuple[Literal["check", "programs", "model"], str]:
    if inquiry.check:
        return "check", f"The check passed {'this answer' if best else 'no answer'}."
    answers = [step.answer for step in inquiry.steps if step.by == PROGRAMMER]
    if best and best.by == PROGRAMMER:
        count = f"{answers.count(best.answer)} of {len(answers)} independent programs"
        return "programs", f"{count} computed it. Nothing checked that they read the problem right."
    why = "Programs were run, and did not agree." if answers else "Nothing computed or checked it."
    return "model", f"It rests on the model's word. {why}"


def _env(name: str) -> str:
    return os.environ.get(name.upper(), "").strip()
