"""Operations on agents. They are functions, so that their names stay free for users' methods."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...errors import UsageError
from ...programs.comparison import same
from ...programs.recorded_calls import LARGE
from ...programs.records import Example
from ...sandbox.shared.data_trees import storable
from ...sandbox.shared.wire import WireError, holds_agent
from ...signatures.previews import call_text
from ...signatures.validation import Mismatch
from .. import dispatch, masking, storing
from ..agent import Agent, Method
from ..bound_call import BoundCall
from ..call import Call
from ..internals import AgentInternals
from ..llm import judging
from ..llm.spending import Usage
from .plain import as_method

TAUGHT_LIMIT = 1_000_000


def usage(agent: Agent | Callable[..., Any]) -> Usage:
    """What an agent or a function, and its children, have spent since it was made."""
    return internals_of(agent).account.usage


def ask(agent: Agent, prompt: str, returns: Any = str, tools: bool = False) -> Any:
    """Have the agent's model answer in its role, as `ask` does inside a program.

    With `tools`, the model may first call the tools that the agent was granted.
    """
    if not isinstance(tools, bool):
        raise UsageError("ask(tools=) is True or False. Grant tools with Agent(tools=[...]).")
    return dispatch.invoke(
        internals_of(agent),
        "ask",
        (prompt,),
        {},
        answer=lambda call, *_: judging.ask(call, prompt, returns, tools),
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
    internals, name = method_of(method, "teach")
    if not isinstance(args, tuple | list):
        raise UsageError(f"`args` is a tuple of the arguments, as in args=({args!r},).")
    declared = internals.declaration.methods.get(name)
    if declared and declared.is_judge:
        raise UsageError(f"{name} is a judge and has no program. Put examples in its docstring.")

    def describe(call: Call) -> tuple[BoundCall, Example]:
        bound = BoundCall(call, tuple(args), dict(kwargs or {}))
        try:
            result = internals.codec.pack(bound.contract.check(returns))
            example = Example(*storable([*bound.packed, result]))
        except (Mismatch, WireError) as error:
            raise UsageError(f"{name} could never return that: {error}") from None
        program = next((each.program for each in bound.method_store.programs()), None)
        require_small(example)
        if not storing.is_storable(call, program, example):
            names = masking.argument_names(call, len(bound.args))
            shown = call_text(name, bound.args, bound.kwargs, names=names, redact=internals.redact)
            raise UsageError(
                f"An example gets committed, so it may hold no secret and no agent, as {shown} or "
                "its result does. For a secret, teach a placeholder such as '<password>'."
            )
        for key, value in sorted(call.transaction.snapshot(internals).items()):
            example.state |= _if_storable(call, key, value)
        return bound, example

    bound, example = Call(internals, name).run(describe)
    method_store = bound.method_store
    if internals.settings.frozen:
        # A frozen agent never writes to the store.
        method_store.require_whole()
        method_store = internals.use_instead(method_store.in_memory(method_store.contents.files))
    fresh = internals.declaration.fresh_state()
    usual = [key for key, value in fresh.items() if same(value, internals.state.get(key))]
    method_store.teach_or_keep_in_memory(example, usual=usual)


def require_small(example: Example) -> None:
    if len(json.dumps(vars(example))) > TAUGHT_LIMIT:
        raise UsageError(f"An example may take {TAUGHT_LIMIT:,} characters. Teach a smaller one.")


def _if_storable(call: Call, key: str, value: Any) -> dict[str, Any]:
    """State that is large, live or secret is left out; the agent's own stands in for it."""
    try:
        state = storable(storing.packed_state(call.internals, {key: value}))
    except WireError:
        return {}
    fits = len(json.dumps(state)) <= LARGE and not holds_agent(state)
    return state if fits and not storing.is_secret(call.internals, key, value) else {}


def internals_of(agent: Any) -> AgentInternals:
    """The internals of an agent, or of the one behind a plain function."""
    method = as_method(agent)
    internals = getattr(agent if method is agent else method.__self__, "_internals", None)
    if not isinstance(internals, AgentInternals):
        raise UsageError(f"An agent is needed here, or a @function, not {type(agent).__name__}.")
    return internals


def method_of(method: Any, function: str) -> tuple[AgentInternals, str]:
    """The agent and the name of a method, or of the one behind a plain function."""
    if not isinstance(method := as_method(method), Method):
        raise UsageError(
            f"{function}() takes a method that the model writes, as in {function}(agent.add, ...), "
            f"or a @recurgent.function, not {type(method).__name__}."
        )
    return method.__self__._internals, method.__name__
