"""Operations on agents. They are functions, since each name on `Agent` takes one from users."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import UsageError
from ..sandbox.wire import WireError
from . import dispatch, examples, judging
from .agent import Agent, Method
from .call import Call
from .core import Core
from .records import Example
from .spending import Usage
from .task import Task
from .validation import Mismatch

TAUGHT_LIMIT = 1_000_000


def usage(agent: Agent) -> Usage:
    """What the agent and its children have spent since it was made."""
    return core_of(agent).account.usage


def ask(agent: Agent, prompt: str, returns: Any = str) -> Any:
    """Have the agent's model answer in its role, as `ask` does inside a program."""
    return dispatch.invoke(
        core_of(agent),
        "ask",
        (prompt,),
        {},
        answer=lambda call, *_: judging.ask(call, prompt, returns),
    )


def teach(
    method: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    returns: Any,
) -> None:
    """Add an example that the method's program must satisfy from now on, in the present state.

    No model is asked until the method is next called.
    """
    core, name = method_of(method, "teach")
    if not isinstance(args, tuple | list):
        raise UsageError(f"`args` is a tuple of the arguments, as in args=({args!r},).")
    declared = core.declaration.methods.get(name)
    if declared and declared.is_judge:
        raise UsageError(f"{name} is a judge and has no program. Put examples in its docstring.")

    def describe(call: Call) -> tuple[Task, Example]:
        task = Task(call, tuple(args), dict(kwargs or {}))
        try:
            example = Example(*task.packed, core.codec.pack(task.contract.check(returns)))
        except (Mismatch, WireError) as error:
            raise UsageError(f"{name} could never return that: {error}") from None
        for key, value in sorted(call.snapshot(core).items()):
            example.state |= _if_storable(core, key, value)
        return task, example

    task, example = Call(core, name).run(describe)
    if not examples.is_storable(core, example, TAUGHT_LIMIT):
        raise UsageError(
            f"An example may take {TAUGHT_LIMIT:,} characters, and hold no agent and no key."
        )
    # A frozen agent never writes to the store.
    (core.detach(task.shelf) if core.settings.frozen else task.shelf).teach(example)


def _if_storable(core: Core, key: str, value: Any) -> dict[str, Any]:
    """State that is large, live or secret is left out; the agent's own stands in for it."""
    try:
        state = examples.packed_state(core, {key: value})
    except WireError:
        return {}
    fits = examples.is_storable(core, Example([], {}, None, state), examples.EXAMPLE_LIMIT)
    return state if fits else {}


def core_of(agent: Any) -> Core:
    core = getattr(agent, "_core", None)
    if not isinstance(core, Core):
        raise UsageError(f"An agent is needed here, not {type(agent).__name__}.")
    return core


def method_of(method: Any, function: str) -> tuple[Core, str]:
    if not isinstance(method, Method):
        raise UsageError(
            f"{function}() takes a method that the model writes, as in {function}(agent.add, ...), "
            f"not {type(method).__name__}."
        )
    return method.__self__._core, method.__name__
