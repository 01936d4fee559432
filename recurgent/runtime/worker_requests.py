"""All that a running program may ask of the host. Nothing that it sends is trusted."""

from __future__ import annotations

import json
import time
from typing import Any

from ..errors import UsageError
from ..programs.program import Program
from ..sandbox.shared import classes
from ..sandbox.shared.grants import denied
from ..sandbox.shared.wire import Tree, WireError
from ..settings import Settings
from ..signatures.declaration import RESERVED
from . import call_log
from .bound_call import BoundCall
from .call import ABSENT, current
from .internals import AgentInternals
from .llm import judging

# Small values go with the job, which saves a round trip. Others wait until they are touched.
_SMALL_TEXT = 1000
_HOST_ONLY = ("sandbox", "base_url", "api_key", "provider", "log", "store")
_MAY_ONLY_SHRINK = ("timeout", "request_timeout", "max_memory_mb")
# Each would let a program make the host compute without limit.
_COSTLY_KEYWORDS = ("pattern", "patternProperties", "$ref", "$dynamicRef")


class UnusableState(UsageError):
    """The caller put something in the state that cannot reach a program."""


class WorkerRequests:
    def __init__(self, bound: BoundCall) -> None:
        self._bound, self._call, self._codec = bound, bound.call, bound.internals.codec
        #: The values that the worker holds, by agent and key.
        self._held: dict[tuple[AgentInternals, str], Any] = {}

    def opening(self, program: Program) -> dict[str, Any]:
        """What the worker needs before it starts."""
        call, internals, state = self._call, self._bound.internals, {}
        for key in program.state_read:
            value = call.read(internals, key)
            kind = type(value)
            small = value is ABSENT or kind in (int, float, bool) or value is None
            if small or (kind is str and len(value) < _SMALL_TEXT):
                state[key] = self._hand_over(internals, key, value)
        opening = {"agent": [internals.number, internals.label], "state": state}
        if program.free_names:
            opening["lent"] = [*program.free_names & internals.host_tools.functions.keys()]
            opening["types"] = self._types(program)
        return opening

    def _types(self, program: Program) -> list[Tree]:
        internals, known = self._bound.internals, self._codec.classes.known
        if not program.free_names <= known.keys():
            # Packing the state introduces the classes in it.
            for key in program.state_read:
                self._pack_state(internals, key, self._call.peek(internals, key))
        return [self._codec.classes.pack(known[name]) for name in program.free_names & known.keys()]

    def begin(self) -> None:
        self._call.deadline = time.monotonic() + self._bound.internals.settings.timeout

    def meanwhile(self) -> None:
        # Each look at a file costs a tenth of a warm call, so they are made while the host waits.
        self._bound.confirm()
        call_log.get_ready(self._bound.internals)

    def check(self) -> None:
        self._call.check()

    def serve(self, operation: str, parameters: list[Any]) -> Any:
        token = current.set(self._call)
        try:
            return getattr(self, f"_serve_{operation}")(*parameters)
        finally:
            current.reset(token)

    def apply(self, changes: list[Any]) -> None:
        """Take the worker's changes into the call. Raises ValueError."""
        for number, assigned, deleted in changes:
            internals = self._call.agents[number]
            values = dict.fromkeys(deleted, ABSENT)
            for key, tree in assigned.items():
                if self._call.peek(internals, key) is ABSENT and internals.is_method(key):
                    raise ValueError(f"`{key}` is a method, so the state needs another name.")
                values[key] = internals.declaration.admit(key, self._codec.unpack(tree))
            self._call.write(internals, values)
            for key, value in values.items():
                self._held[internals, key] = value

    def _hand_over(self, internals: AgentInternals, key: str, value: Any) -> list[Tree]:
        self._held[internals, key] = value
        if internals is self._bound.internals:
            self._call.keys_read.add(key)
        else:
            self._call.note_outside()
        return self._pack_state(internals, key, value)

    def _pack_state(self, internals: AgentInternals, key: str, value: Any) -> list[Tree]:
        try:
            return [] if value is ABSENT else [self._codec.pack(value)]
        except WireError as error:
            raise UnusableState(
                f"{internals.label}.{key} cannot reach a program: {error}."
            ) from None

    def _serve_get(self, number: int, key: str) -> list[Tree]:
        internals = self._call.agents[number]
        return self._hand_over(internals, key, self._call.read(internals, key))

    def _serve_keys(self, number: int) -> list[str]:
        internals = self._call.agents[number]
        internals.lock.take(self._call)
        self._call.note_outside()
        return list(self._call.snapshot(internals))

    def _serve_sync(self, changes: list[Any]) -> list[Any]:
        self.apply(changes)
        return [
            [internals.number, key, self._hand_over(internals, key, value)]
            for (internals, key), held in list(self._held.items())
            if (value := self._call.read(internals, key)) is not held
        ]

    def _serve_member(self, name: str) -> str | None:
        internals = self._bound.internals
        if name in internals.declaration.computed:
            return "value"
        return "method" if internals.is_method(name) else None

    def _serve_call(self, number: int, method: str, args: Tree, kwargs: dict[str, Tree]) -> Tree:
        internals, call, unpack = self._call.agents[number], self._call, self._codec.unpack
        positional, named = tuple(unpack(args)), {key: unpack(v) for key, v in kwargs.items()}
        if method.startswith("_") or method in RESERVED or method in internals.declaration.fields:
            raise UsageError(f"`{method}` is not a method that a program can call.")
        if internals is not self._bound.internals:
            call.note_outside()
        if method in internals.declaration.computed:
            call.note_outside()
            value = getattr(internals.agent, method)
        elif method in internals.declaration.on_host:
            value = self._run_on_host(internals, method, positional, named)
        else:
            value = internals.agent._perform(method, positional, named)
        return self._codec.pack(value)

    def _run_on_host(self, internals: AgentInternals, method: str, args: Any, kwargs: Any) -> Any:
        # Host code may do anything, including changing a value of the state in place.
        self._call.note_outside(effect=True)
        try:
            return getattr(internals.agent, method)(*args, **kwargs)
        finally:
            self._held = dict.fromkeys(self._held, object())

    def _serve_delegate(self, number: int, role: Tree, settings: Tree) -> Tree:
        self._call.note_outside()
        parent, asked = self._call.agents[number], self._codec.unpack(settings)
        for name in asked.keys() & _HOST_ONLY:
            raise denied(f"set `{name}` for a child")
        _refuse_costly(asked.get("deliverable"))
        if asked.get("tools") is not None:
            asked["tools"] = _own_tools(parent, asked["tools"])
        if isinstance(asked.get("budget"), dict):
            asked["budget"] = vars(parent.settings.budget) | asked["budget"]
        child = parent.agent.delegate(str(self._codec.unpack(role)), **asked)
        _require_narrower(child._internals, parent)
        return self._codec.pack(child)

    def _serve_ask(self, prompt: str, returns: Tree) -> Tree:
        spec = self._codec.unpack(returns)
        _refuse_costly(spec)
        if not (isinstance(spec, dict) or classes.is_type(spec)):
            raise UsageError("ask(returns=) takes a type or a JSON Schema.")
        return self._codec.pack(judging.ask(self._call, str(prompt), spec))

    def _serve_borrow(self, name: str, args: Tree, kwargs: Tree) -> Tree:
        function = self._bound.internals.host_tools.functions.get(name)
        if function is None:
            raise denied(f"call {name}()", "tools", name)
        positional, named = self._codec.unpack(args), self._codec.unpack(kwargs)
        function.require_fit(positional, named)
        self._call.note_outside(effect=not function.read_only)
        return self._codec.pack(function.call(*positional, **named))

    def _serve_recent_calls(self) -> Any:
        self._call.note_outside()
        return list(self._bound.internals.recent_calls)

    def _serve_effect(self) -> None:
        self._call.note_outside(effect=True)

    def _serve_resolve(self, *query: Any) -> Any:
        from ..sandbox import network

        self._call.note_outside()
        return network.resolve(self._bound.internals.grants, *query)

    def _serve_http(self, target: Any, method: str, headers: Any, body: Any, seconds: Any) -> str:
        from ..sandbox import network

        request = network.prepare(self._bound.internals.grants, target, method, headers, body)
        self._call.note_outside(effect=True)
        # A little over the deadline, so that the deadline is what the caller hears of.
        limit = self._bound.internals.settings.timeout + 1
        return network.send(request, min(seconds or limit, limit))


def _own_tools(parent: AgentInternals, names: Any) -> list[Any]:
    """A program hands tools to a child by their names, and only those that it has itself."""
    functions = parent.host_tools.functions
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in functions:
            raise denied("give a child more than it has itself", "tools", str(name))
    return [functions[name] for name in names]


def _require_narrower(child: AgentInternals, parent: AgentInternals) -> None:
    ours: Settings = child.settings
    child.grants.require_within(parent.grants)
    for name in _MAY_ONLY_SHRINK:
        if getattr(ours, name) > getattr(parent.settings, name):
            raise denied(f"raise `{name}` for a child")
    for name, limit in vars(ours.budget).items():
        if limit > getattr(parent.settings.budget, name):
            raise denied(f"give a child a larger budget of `{name}`")
    for name in ("notes", "capture", "lessons"):
        if getattr(ours, name) not in (False, getattr(parent.settings, name)):
            raise denied(f"set `{name}` for a child to anything but False")
    if parent.settings.frozen and not ours.frozen:
        raise denied("unfreeze a child")
    # Another service would get the prompts, and another local model would be downloaded.
    if child.model != parent.model and (
        child.service != parent.service or child.service == "local"
    ):
        raise denied(f"move a child to the model {child.model}")


def _refuse_costly(schema: Any) -> None:
    text = json.dumps(schema, default=repr) if isinstance(schema, dict) else ""
    for keyword in _COSTLY_KEYWORDS:
        is_keyword = f'"{keyword}": "' in text if keyword == "pattern" else f'"{keyword}":' in text
        if is_keyword:
            raise UsageError(f"A program's JSON Schema may not use `{keyword}`.")
