"""All that a running program may ask of the host. Nothing that it sends is trusted."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from ..errors import UsageError
from ..programs.program import Program
from ..sandbox.host import Host
from ..sandbox.shared import classes
from ..sandbox.shared.grants import denied
from ..sandbox.shared.messages import Job, Operation
from ..sandbox.shared.wire import Tree, WireError
from ..signatures.declaration import RESERVED
from . import delegation
from .bound_call import BoundCall
from .call import current
from .internals import AgentInternals
from .llm import judging
from .transaction import ABSENT

# Small values go with the job, which saves a round trip. Others wait until they are touched.
_SMALL_KINDS, _SHORT = frozenset({int, float, bool, type(None)}), 1000


class UnusableState(UsageError):
    """The caller put something in the state that cannot reach a program."""


class WorkerRequests(Host):
    """Serves one run of a call's program: its state, methods, children, questions and tools."""

    def __init__(self, bound: BoundCall) -> None:
        self._internals = internals = bound.internals
        self.profile, self.timeout = internals.profile, internals.settings.timeout
        self._packed, self._call, self._codec = bound.packed, bound.call, internals.codec
        #: The values that the worker holds, by agent and key.
        self._held: dict[tuple[AgentInternals, str], Any] = {}

    def job(self, program: Program, items: list[Tree] | None) -> Job:
        """What the worker needs before it starts."""
        internals, state = self._internals, {}
        for key in program.state_read:
            value = self._call.read(internals, key)
            kind = type(value)
            if kind in _SMALL_KINDS or value is ABSENT or (kind is str and len(value) < _SHORT):
                state[key] = self._hand_over(internals, key, value)
        tools, types = [], []
        if program.free_names:
            tools, types = [*program.free_names & internals.host_tools.keys()], self._types(program)
        return Job((internals.number, internals.label), *self._packed, state, tools, types, items)

    def _types(self, program: Program) -> list[Tree]:
        internals, known = self._internals, self._codec.classes.known
        if not program.free_names <= known.keys():
            # Packing the state introduces the classes in it.
            for key in program.state_read:
                self._pack_state(internals, key, self._call.transaction.peek(internals, key))
        return [self._codec.classes.pack(known[name]) for name in program.free_names & known.keys()]

    def begin(self) -> None:
        self._call.deadline.start(self.timeout)

    def meanwhile(self) -> None:
        if self._internals.log:
            self._internals.log.look_ahead()

    def check(self) -> None:
        self._call.check()

    def note_outside(self, effect: bool = False) -> None:
        self._call.note_outside(effect)

    def serve(self, operation: Operation, parameters: Sequence[Any]) -> Any:
        token = current.set(self._call)
        try:
            return super().serve(operation, parameters)
        finally:
            current.reset(token)

    def apply(self, changes: Sequence[Any]) -> None:
        """Take the worker's changes into the call. Raises ValueError."""
        for number, assigned, deleted in changes:
            internals = self._call.agents[number]
            values = dict.fromkeys(deleted, ABSENT)
            for key, tree in assigned.items():
                is_new = self._call.transaction.peek(internals, key) is ABSENT
                if is_new and internals.is_method(key):
                    raise ValueError(f"`{key}` is a method, so the state needs another name.")
                values[key] = internals.declaration.admit(key, self._codec.unpack(tree))
            self._call.write(internals, values)
            for key, value in values.items():
                self._held[internals, key] = value

    def _hand_over(self, internals: AgentInternals, key: str, value: Any) -> list[Tree]:
        self._held[internals, key] = value
        if internals is self._internals:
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

    def _get(self, number: int, key: str) -> list[Tree]:
        internals = self._call.agents[number]
        return self._hand_over(internals, key, self._call.read(internals, key))

    def _keys(self, number: int) -> list[str]:
        internals = self._call.agents[number]
        internals.lock.take(self._call)
        self._call.note_outside()
        return list(self._call.transaction.snapshot(internals))

    def _sync(self, changes: list[Any]) -> list[Any]:
        """Take the worker's changes, and give it each entry that has changed here since."""
        self.apply(changes)
        return [
            [internals.number, key, self._hand_over(internals, key, value)]
            for (internals, key), held in list(self._held.items())
            if (value := self._call.read(internals, key)) is not held
        ]

    def _member(self, name: str) -> str | None:
        internals = self._internals
        if name in internals.declaration.computed:
            return "value"
        return "method" if internals.is_method(name) else None

    def _call_method(self, number: int, method: str, args: Tree, kwargs: dict[str, Tree]) -> Tree:
        internals, call, unpack = self._call.agents[number], self._call, self._codec.unpack
        positional, named = tuple(unpack(args)), {key: unpack(v) for key, v in kwargs.items()}
        if method.startswith("_") or method in RESERVED or method in internals.declaration.fields:
            raise UsageError(f"`{method}` is not a method that a program can call.")
        if internals is not self._internals:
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

    def _delegate(self, number: int, role: Tree, settings: Tree) -> Tree:
        self._call.note_outside()
        role, asked = str(self._codec.unpack(role)), self._codec.unpack(settings)
        return self._codec.pack(delegation.child_of(self._call.agents[number], role, asked))

    def _ask(self, prompt: str, returns: Tree) -> Tree:
        spec = self._codec.unpack(returns)
        delegation.refuse_costly(spec)
        if not (isinstance(spec, dict) or classes.is_type(spec)):
            raise UsageError("ask(returns=) takes a type or a JSON Schema.")
        return self._codec.pack(judging.ask(self._call, str(prompt), spec))

    def _tool(self, name: str, args: Tree, kwargs: Tree) -> Tree:
        function = self._internals.host_tools.get(name)
        if function is None:
            raise denied(f"call {name}()", "tools", name)
        positional, named = self._codec.unpack(args), self._codec.unpack(kwargs)
        function.require_fit(positional, named)
        self._call.note_outside(effect=not function.read_only)
        return self._codec.pack(function.call(*positional, **named))

    def _recent_calls(self) -> Any:
        self._call.note_outside()
        return list(self._internals.recent_calls)

    handlers: ClassVar[Mapping[Operation, Callable[..., Any]]] = {
        **Host.handlers,
        "get": _get,
        "keys": _keys,
        "sync": _sync,
        "member": _member,
        "call": _call_method,
        "delegate": _delegate,
        "ask": _ask,
        "tool": _tool,
        "recent_calls": _recent_calls,
    }
