"""How `run-agent` asks a model for its next step: by native tool calls, or under a schema."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

from recurgent_providers.base import (
    Exchange,
    Reply,
    Request,
    Schema,
    ToolCall,
    ToolResult,
    ToolSpec,
)

from ...errors import ContractViolationError
from ...runtime.call import Call
from ...runtime.llm import models
from ...signatures.loose_json import object_in
from ...signatures.previews import cut
from ..finding import tools_like

_ANSWER = "final-answer"
_RESULT_LIMIT, _SMALL_RESULT_LIMIT = 50_000, 1_500
_SMALL_MENU = 8
_CONCLUDE = "The tools have been used. Now give the answer in one plain sentence."
# llama.cpp spells a bound out as that many repetitions, and refuses large ones.
_BOUNDS = ("maxLength", "maxItems")


class Conversation:
    """A run's exchange with its model.

    It only ever grows, because services bind thinking to it and caches rely on its beginning.
    """

    def __init__(self, call: Call, request: Request, seen: Sequence[str]) -> None:
        self._call, self._request, self._seen = call, request, seen
        self._schema_steps: _SchemaSteps | None = None

    def step(self) -> Reply:
        """A reply that calls tools, or else one whose text is the answer."""
        if not self._schema_steps:
            if self._request.tools and (reply := models.offer_tools(self._call, self._request)):
                self._reply = reply
                return reply
            self._schema_steps = _SchemaSteps(self._call, self._request, self._seen)
        return self._schema_steps.step()

    def report(self, results: Sequence[ToolResult]) -> None:
        """Tell the model what the last step's calls gave."""
        internals = self._call.internals
        limit = _SMALL_RESULT_LIMIT if models.is_small(internals) else _RESULT_LIMIT
        shown = [dataclasses.replace(r, text=cut(internals.redact(r.text), limit)) for r in results]
        if self._schema_steps:
            self._schema_steps.report(*shown)
        else:
            exchanges = (*self._request.exchanges, Exchange(self._reply, tuple(shown)))
            self._request = dataclasses.replace(self._request, exchanges=exchanges)


class _SchemaSteps:
    """Tool calls for a model that has none: one request names the tool, and one its input."""

    _has_failed = False

    def __init__(self, call: Call, request: Request, seen: Sequence[str]) -> None:
        self._call, self._is_small = call, models.is_small(call.internals)
        offered = _shortlist(request) if self._is_small else request.tools
        self._tools = {tool.name: tool for tool in offered}
        menu = [f"- {tool.name}: {_first_sentence(tool.description)}" for tool in offered]
        system = "\n".join([f"{request.system}\n\nThe tools:", *menu]) if menu else request.system
        self._request = dataclasses.replace(
            request, system=system, tools=(), schema_is_explained=True
        )
        self._task, self._news = request.prompt, "\n".join([*seen, f"Task: {request.prompt}"])
        self._calls: list[tuple[str, Any]] = []
        self._results = [*seen]

    def step(self) -> Reply:
        while self._tools and not self._has_enough() and (tool := self._choose()):
            arguments = self._fill_in(tool)
            if not (self._is_small and (tool.name, arguments) in self._calls):
                self._calls.append((tool.name, arguments))
                call = ToolCall(f"call_{len(self._calls)}", tool.name, arguments)
                return Reply(text="", tool_calls=(call,))
            # A small model that repeats itself has what it needs, and would never say so. If the
            # call failed, it is stuck instead, and must do without that tool.
            if not (self._has_failed and self._calls[-1][0] == tool.name):
                break
            del self._tools[tool.name]
        if not self._is_small:
            return Reply(
                text=self._ask(f"Now give the final answer to the task: {self._task}", None)
            )
        # After so many replies in JSON, a small model would give its answer in JSON too.
        prompt = "\n".join([*self._results, f"Task: {self._task}", _CONCLUDE])
        fresh = dataclasses.replace(self._request, prompt=prompt, examples=(), schema=None)
        return Reply(text=models.complete(self._call, fresh))

    def report(self, result: ToolResult) -> None:
        self._has_failed = result.is_error
        verb = "failed" if result.is_error else "returned"
        self._news = f"{result.call.name} {verb}: {result.text}"
        self._results.append(f"{result.call.name}({result.call.arguments}) {verb}: {result.text}")

    def _has_enough(self) -> bool:
        """Ask for yes or no, because a small model that is offered tools always takes one."""
        if not (self._is_small and self._calls) or self._has_failed:
            return False
        used = ", ".join(dict.fromkeys(name for name, _ in self._calls))
        question = (
            f"The task was: {self._task}\nYou have used only {used}. Has every action that the "
            "task asks for been carried out? Reply yes or no."
        )
        return "yes" in self._ask(question, {"type": "string", "enum": ["yes", "no"]}).lower()

    def _choose(self) -> ToolSpec | None:
        names = [*self._tools, _ANSWER]
        # A small model that is not done, or has just failed, would only claim the rest.
        choices = names[:-1] if self._is_small and self._calls else names
        schema = {
            "type": "object",
            "properties": {"tool": {"type": "string", "enum": choices}},
            "required": ["tool"],
            "additionalProperties": False,
        }
        question = (
            f"The task was: {self._task}\nName the tool for its next step, "
            f'or {_ANSWER} if every step is done. Reply {{"tool": NAME}}.'
            if self._calls
            else f'Which tool is needed? Reply {{"tool": NAME}}, with {_ANSWER} if none.'
        )
        for _ in range(self._call.internals.settings.max_attempts):
            reply = self._ask(question, schema)
            with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
                if (name := json.loads(object_in(reply))["tool"]) in names:
                    return self._tools.get(name)
            question = f'Reply with {{"tool": NAME}} alone. NAME is one of: {", ".join(names)}.'
        said = cut(self._call.internals.redact(reply), 300)
        raise ContractViolationError(f"The model named no tool. It last said {said!r}.")

    def _fill_in(self, tool: ToolSpec) -> str:
        fields, required = tool.schema.get("properties", {}), tool.schema.get("required", ())
        if self._is_small:
            # A small model would invent a value for each optional field, but a search needs words.
            required = [*required, *({"query"} & fields.keys() - {*required})]
            fields = {name: fields[name] for name in required}
        if not fields:
            return "{}"
        lines = [f"{tool.name}: {tool.description}", "Reply with its input, as a JSON object:"]
        for name, field in fields.items():
            need = "" if name in required else " (optional)"
            lines.append(f"- {name}{need}: {field.get('description', '')}")
        schema = _unbounded(tool.schema | {"properties": fields, "required": required})
        return object_in(self._ask("\n".join(lines), schema))

    def _ask(self, question: str, schema: Schema | None) -> str:
        prompt, self._news = f"{self._news}\n\n{question}".lstrip(), ""
        request = dataclasses.replace(self._request, prompt=prompt, schema=schema)
        reply = models.complete(self._call, request)
        examples = (*request.examples, (prompt, reply))
        self._request = dataclasses.replace(request, examples=examples)
        return reply


def _shortlist(request: Request) -> Sequence[ToolSpec]:
    """A small model is lost in a long list, so it gets the tools worded most like the task."""
    if len(request.tools) <= _SMALL_MENU:
        return request.tools
    best = tools_like(request.prompt, request.tools)[: _SMALL_MENU - 1]
    chosen = [tool for tool in request.tools if tool in best or tool.name == "compute"]
    return chosen or request.tools


def _first_sentence(text: str) -> str:
    return cut(re.split(r"(?<=\.) ", " ".join(text.split()))[0], 160)


def _unbounded(schema: Any) -> Any:
    """The schema without its limits on length, which the tool checks itself."""
    if isinstance(schema, list):
        return [*map(_unbounded, schema)]
    if not isinstance(schema, dict):
        return schema
    return {k: _unbounded(v) for k, v in schema.items() if not (k in _BOUNDS and type(v) is int)}
