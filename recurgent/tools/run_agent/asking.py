"""`ask(..., tools=True)`: the loop of `run-agent`, over the tools that one agent was granted."""

from __future__ import annotations

import contextlib
import inspect
import json
import types
import typing
from typing import Any

from pydantic import TypeAdapter

from ...errors import ContractViolationError, ExecutionError, RecurgentError
from ...runtime.call import Call, current
from ...runtime.effects import steps
from ...runtime.host_tools import HostTool
from ...runtime.llm import judging, prompts
from ...signatures.answers import AnswerReader
from ...signatures.previews import cut
from ...signatures.validation import Expectation, Mismatch
from ...signatures.whole_values import Unshowable, whole
from ...storage.secret_names import of_result
from ..arguments import Parameters
from .loop import Rules, Run, spec_of

_ROOM_OF_A_RESULT = 2000


def answer(call: Call, question: str, expected: Expectation) -> Any:
    internals, reader = call.internals, AnswerReader(expected)
    tools = {name: _Granted(tool) for name, tool in internals.host_tools.items()}
    run = Run(internals, tools, [spec_of(*each) for each in tools.items()], Rules())
    run.role = prompts.role_of(internals)
    form = f"Give your final answer as JSON alone, which fits: {json.dumps(expected.schema)}"
    task = [*prompts.briefings(call), question, form * (expected.spec is not str), reader.legend]
    text = run.perform(call, prompts.join(task))
    if text is None:
        raise ContractViolationError(
            f"The model had no answer for {call.title} after {len(run.iterations)} rounds of tool "
            "calls. Ask about one part at a time."
        )
    with contextlib.suppress(Mismatch):
        return reader.read_reply(text)
    # Only the form is wrong, so the model is asked again without the tools.
    found = [cut(json.dumps([it.name, it.output]), _ROOM_OF_A_RESULT) for it in run.calls]
    again = [question, "Your tools gave:", *found, f"You concluded: {text}"]
    return judging.answer(call, prompts.join(again), expected)[0]


class _Granted:
    """A host tool, as a model calls it: with one JSON object."""

    def __init__(self, tool: HostTool) -> None:
        self._tool, self.description = tool, tool.description or tool.name
        # An MCP server's tool has a schema of its own, and checks its arguments itself.
        self._own_schema = getattr(tool.call, "input_schema", None)
        try:
            written = (
                [] if self._own_schema else [*inspect.signature(tool.call).parameters.values()]
            )
        except ValueError:  # Some builtins have no signature.
            written = []
        self._by_position = [it.name for it in written if it.kind is it.POSITIONAL_ONLY]
        self._takes_others = any(it.kind is it.VAR_KEYWORD for it in written)
        names = getattr(inspect.unwrap(tool.call), "__globals__", {})
        named = [it for it in written if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
        self._parameters = Parameters(inspect.Signature([_as_json(it, names) for it in named]))
        self.input_schema: dict[str, Any] = self._own_schema or self._parameters.schema

    def call(self, arguments: dict[str, Any]) -> dict[str, Any]:
        tool, call, kwargs = self._tool, current.get(), dict(arguments)
        assert call
        if not self._own_schema:
            known = self._parameters.schema["properties"]
            checked = {k: v for k, v in kwargs.items() if k in known or not self._takes_others}
            # What the model left out stays out, so the function's own default applies.
            kwargs |= {k: v for k, v in self._parameters.check(checked).items() if k in kwargs}
        args = [kwargs.pop(name) for name in self._by_position if name in kwargs]
        try:
            value = steps.call_on_host(call, tool.name, tool.call, args, kwargs, not tool.read_only)
        except RecurgentError:
            raise
        except Exception as error:
            raise ExecutionError(f"{tool.name} raised {type(error).__name__}: {error}") from error
        try:
            data = whole(value, may_consume=True)
        except Unshowable as error:
            raise ExecutionError(
                f"{tool.name} ran, but its result cannot be shown: {error}"
            ) from None
        return {"result": call.internals.redact.tree(data, of_result(tool.name))}


def _as_json(parameter: inspect.Parameter, names: dict[str, Any]) -> inspect.Parameter:
    """The parameter without an annotation that cannot be resolved, or that JSON cannot meet."""
    try:
        holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
        kind = typing.get_type_hints(holder, names, include_extras=True)["it"]
        TypeAdapter(kind).json_schema()
    except Exception:
        kind = Any
    return parameter.replace(annotation=kind)
