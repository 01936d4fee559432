"""Host code that directs agents, and has its place in their call tree and under their budget."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from . import dispatch
from .call import Call
from .overlap.in_order import in_order

if TYPE_CHECKING:
    from .agent import Agent

Item = TypeVar("Item")
Value = TypeVar("Value")

_AT_ONCE = 10


def logged(agent: Agent, method: str, subject: Any, work: Callable[[Call], Value]) -> Value:
    """Do `work` as the call `agent.method(subject)`. The calls that it makes are its children."""
    value: Value = dispatch.invoke(
        agent._internals, method, (subject,), {}, answer=lambda call, *_: work(call)
    )
    return value


def trace_of(call: Call) -> str:
    """The id of the call's trace, which `recurgent log show` takes."""
    return [each.id for each in call.lineage() if each.method][-1]


def side_by_side(work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """`work` on every item at once, within the current call. The results keep the items' order."""
    # The first failure ends the current call, which cancels the calls still running.
    return in_order([functools.partial(work, item) for item in items], _AT_ONCE)
