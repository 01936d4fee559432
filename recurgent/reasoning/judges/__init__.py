"""Agents whose methods a model answers directly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ...runtime.agent import Agent
from ...runtime.hosting import logged
from ...tools import context, rubrics

Judge = TypeVar("Judge", bound=Agent)
Value = TypeVar("Value")


def consult(
    kind: type[Judge],
    task: str,
    subject: Any,
    work: Callable[[Judge], Value],
    *questions: Callable[..., Any],
) -> Value:
    """Have a judge do some `work`, as one logged call under one budget, with the server's model.

    `questions` are the judge's methods that `work` asks. With no model, they become the rubric.
    """
    rubrics.require_model(subject, questions)
    agent = kind(**context.settings())
    return logged(agent, task, subject, lambda _: work(agent))
