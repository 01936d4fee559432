"""From a problem to a `Solution`: choose a mode and a model, and run the search."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import UsageError
from ...runtime.agent import Agent
from ...runtime.call import Call
from ...runtime.hosting import logged, trace_of
from ...tools import context
from .choice import MODES, PURPOSES
from .inquiry import Check, Inquiry, Passed
from .roles import Intuition, Route
from .solution import Solution, Step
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


def develop(content: str, mode: str, key_points: Sequence[str], challenge: bool) -> Solution:
    """Carry a thought to a conclusion. A weak one is challenged and redone, once."""
    problem = "\n".join([content, *(f"- {point}" for point in key_points)])
    reasoner = Reasoner(**context.settings())
    return _solve(reasoner, problem, mode, None, challenge, validation_threshold())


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
) -> Solution:
    if not (isinstance(problem, str) and problem.strip() and len(problem) <= PROBLEM_LIMIT):
        raise UsageError(f"A problem is text of 1 to {PROBLEM_LIMIT:,} characters.")
    if (name := str(mode).strip().lower()) not in (*MODES, "auto"):
        raise UsageError(f"The mode is auto or one of {', '.join(MODES)}, not {mode!r}.")

    def work(call: Call) -> Solution:
        chosen, settings = reasoner.assign(problem, name)
        inquiry = Inquiry(problem, check, reasoner.delegate(STRATEGIES[chosen], **settings))
        best = _search(inquiry, None, challenge)
        confidence = float(bool(best)) if check or not best else best.score or 0
        is_weak = confidence < least_confidence
        if is_weak and (again := _search(inquiry, best, challenge=True)):
            best, confidence = again, again.score or 0
        return Solution(
            answer=best.answer if best else None,
            verified=bool(best) if check else None,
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

    def search(_call: Call) -> Step | None:
        try:
            best = inquiry.leader.search(inquiry, inquiry.rebel(start)[0] if challenge else start)
            if not best.finished:
                [best] = inquiry.attempt([best])
        except Passed as passed:
            return passed.step
        return None if inquiry.check else inquiry.rank([best])[0]

    return logged(inquiry.leader, "search", inquiry.problem, search)


def _env(name: str) -> str:
    return os.environ.get(name.upper(), "").strip()
