"""Keeps a running program's state and arguments in step with the host's. It trusts no message."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from ..errors import UsageError
from ..programs.program import Program
from ..sandbox.backends.base import Profile
from ..sandbox.host import Host
from ..sandbox.shared import traces
from ..sandbox.shared.messages import Job, Operation
from ..sandbox.shared.objects import ATOMS, fill, reuse, substitute, survey
from ..sandbox.shared.wire import Tree, WireError
from . import masking
from .bound_call import BoundCall
from .call import current
from .internals import AgentInternals
from .transaction import ABSENT
from .values import journal, libraries
from .values.arguments import Arguments, Items, is_one_flat
from .values.host_table import HostTable
from .values.large_entries import LargeEntry, is_large

# Small values go with the job, which saves a round trip. Others wait until they are touched.
_SMALL_KINDS, SHORT_TEXT = frozenset({int, float, bool, type(None)}), 1000


class UnusableState(UsageError):
    """The caller put something in the state that cannot reach a program."""


def profile_for(internals: AgentInternals, program: Program) -> Profile:
    """No other program or agent gets a worker in which this one may leave something behind."""
    profile = libraries.loading(internals) if internals.codec.libraries else internals.profile
    if traces.of(program.code).in_process:
        return profile._replace(role=f"{internals.number} {program.id}")
    return profile


class StateRequests(Host):
    """Gives one run of a call's program its job and its state, and takes its changes back."""

    #: Set if some argument is not an atom.
    arguments: Arguments | None = None
    _table: HostTable | None = None
    _has_flat_argument = False
    #: Set if changes were taken in part. The program may catch that error, but cannot succeed.
    _refused: Exception | None = None

    def __init__(self, bound: BoundCall, program: Program) -> None:
        self._internals = internals = bound.internals
        self.profile, self.timeout = profile_for(internals, program), internals.settings.timeout
        self._bound, self._call, self._codec = bound, bound.call, internals.codec
        #: The values that the worker holds, by agent and key.
        self._held: dict[tuple[AgentInternals, str], Any] = {}
        #: By the ticket of a call: its mutable arguments, and then its mutable result.
        self._passed: dict[int, list[Any]] = {}
        #: The entries that stay here. A new program's call is recorded, so it gets them whole.
        self._large: list[LargeEntry] = []
        self._sends_whole = bool(self._call.attempt.number or self._call.example_run)

    @property
    def table(self) -> HostTable:
        if self._table is None:
            self._table = HostTable(self._call)
        return self._table

    def job(self, program: Program, items: Items | None) -> Job:
        """What the worker needs before it starts."""
        internals, state = self._internals, {}
        self._sends_whole |= items is not None
        for key in program.state_read:
            value = self._call.read(internals, key)
            kind = type(value)
            if kind in _SMALL_KINDS or value is ABSENT or (kind is str and len(value) < SHORT_TEXT):
                state[key] = self._hand_over(internals, key, value)
        tools, types = [], []
        if program.free_names:
            tools, types = [*program.free_names & internals.host_tools.keys()], self._types(program)
        (args, kwargs), trees, numbered = self._bound.packed, items and items.trees, None
        passed = [*args, *kwargs.values(), *(trees or ())] if kwargs or trees else args
        if ATOMS.issuperset(map(type, passed)):
            pass
        elif not items and is_one_flat(passed):
            self._has_flat_argument = True  # No object can occur twice, so the rest can wait.
        else:
            try:
                self.arguments = Arguments(self._bound, items, self.table)
            except WireError as error:  # Numbering its objects takes a deeper stack than packing.
                raise UsageError(
                    f"An argument of {self._bound.method}() cannot be passed: {error}."
                ) from None
            if numbered := self.arguments.numbered:
                args, kwargs, trees = [None] * len(args), dict.fromkeys(kwargs), trees and []
            elif items:
                args = [None, *args[1:]]
        if internals.codec.libraries:
            passed = [args, kwargs, trees, numbered]
            args, kwargs, trees, numbered = libraries.as_written_for(self._bound, passed)
        agent, goes_on = (internals.number, internals.label), bool(items and items.goes_on)
        return Job(agent, args, kwargs, state, tools, types, trees, numbered, goes_on)

    def _types(self, program: Program) -> list[Tree]:
        internals, known = self._internals, self._codec.classes.known
        if program.free_names - known.keys() - internals.host_tools.keys():
            # Packing the state introduces the classes in it.
            for key in program.state_read:
                value = self._call.transaction.peek(internals, key)
                self._pack_state(internals, key, value, lambda it: [self._codec.pack(it)])
        return [self._codec.classes.pack(known[name]) for name in program.free_names & known.keys()]

    def begin(self) -> None:
        self._call.deadline.start(self.timeout)

    def meanwhile(self) -> None:
        if self._has_flat_argument:
            self.arguments = Arguments(self._bound, None, self.table)
        masking.look_ahead(self._call)
        self._internals.recent_calls.catch_up()
        if self._internals.log:
            self._internals.log.look_ahead()

    def check(self) -> None:
        self._call.check()

    def note_outside(self, effect: bool = False) -> None:
        self._call.note_outside(effect)

    def serve(self, operation: Operation, parameters: Sequence[Any]) -> Any:
        token = current.set(self._call)
        try:
            reply = super().serve(operation, parameters)
            if operation == "get":
                reply = libraries.as_written_for(self._bound, reply)
            libraries.require_loadable(self.profile, self._internals, operation, reply)
            return reply
        finally:
            current.reset(token)

    def apply(self, changes: Sequence[Any]) -> dict[int, Any]:
        """Take the worker's changes into the call, and give its values. Raises ValueError."""
        if self._refused:
            raise self._refused
        if not (changes or self._large):
            return {}
        of_objects, of_state, values = changes or ((), (), ())
        try:
            if of_objects:
                self.table.apply(of_objects)
                if self.table.has_aliases:
                    self._call.note_outside()
            for number, assigned, deleted in of_state:
                self._write(self._call.agents[number], assigned, deleted)
            for entry in self._large:
                if entry.is_touched_by(self.table.edited):
                    self._write_large(entry)
            return {key: self.table.unpack(tree) for key, tree in values} if values else {}
        except Exception as error:
            self._refused = error
            raise

    def settle(self, results: list[Any]) -> None:
        """Keep or drop the program's changes to its arguments. Raises RepairableError."""
        if not (self.arguments and results):
            return
        if self._large:
            if not self.arguments.may_have_changed():
                return
            # An argument that is a part of an entry changes with it, so these are searched whole.
            for entry in self._large:
                if self.table.edited.keys() & survey([entry.value]).objects.keys():
                    self._write_large(entry, is_known_part=False)
        self._call.transaction.complete_journal()
        self.arguments.settle(results)

    def _write_large(self, entry: LargeEntry, is_known_part: bool = True) -> None:
        internals, key, value, table = entry.internals, entry.key, entry.value, self.table
        if self._call.transaction.peek(internals, key) is not value:
            return
        if table.replaced:
            substitute(value, {at: new for at, (_, new) in table.replaced.items()}, table.keep, ())
        if not (is_known_part and entry.parts_are_valid()):
            table.keep(value)
            table.edited[id(value)] = value
            value = reuse(value, internals.declaration.admit(key, value), self._convert, True)
        self._call.write(internals, {key: value})

    def _write(self, internals: AgentInternals, assigned: dict[str, Tree], deleted: Any) -> None:
        values = dict.fromkeys(deleted, ABSENT)
        for key in deleted:
            self._held[internals, key] = ABSENT
        for key, tree in assigned.items():
            is_new = self._call.transaction.peek(internals, key) is ABSENT
            if is_new and internals.is_method(key):
                raise ValueError(f"`{key}` is a method, so the state needs another name.")
            value = self._held[internals, key] = (
                tree if type(tree) in ATOMS else self.table.unpack(tree)
            )
            checked = internals.declaration.admit(key, value)
            values[key] = value if checked is value else reuse(value, checked, self._convert, True)
        self._call.write(internals, values)

    def _convert(self, original: Any, converted: Any) -> Any:
        """Where an annotation converts what a program put into an object, the object is kept."""
        if id(original) not in self.table.edited or type(original) is not type(converted):
            return converted
        fill(original, converted)
        return original

    def _hand_over(
        self, internals: AgentInternals, key: str, value: Any, pack: Any = None
    ) -> list[Any]:
        self._held[internals, key] = value
        if internals is self._internals:
            self._call.keys_read.add(key)
        else:
            self._call.note_outside()
        return self._pack_state(internals, key, value, pack)

    def _pack_state(self, internals: AgentInternals, key: str, value: Any, pack: Any) -> list[Any]:
        if value is ABSENT:
            return []
        try:
            return [self._codec.pack(value)] if type(value) in ATOMS else [*pack(value)]
        except WireError as error:
            raise UnusableState(
                f"{internals.label}.{key} cannot reach a program: {error}."
            ) from None

    def _get(self, number: int, key: str, in_part: bool) -> Any:
        internals = self._call.agents[number]
        value = journal.read(self._call, internals, key)
        if not in_part or self._sends_whole or not is_large(value):
            return self._hand_over(internals, key, value, self.table.send)
        self._held[internals, key] = value
        self._large.append(entry := LargeEntry(self._call, self.table, internals, key, value))
        empty = self._codec.pack(entry.empty())
        return {"number": len(self._large) - 1, "empty": empty, "size": len(value)}

    def _part(self, number: int, *request: Any) -> list[Any]:
        try:
            return self._large[number].serve(*request)
        except WireError as error:  # The two ends may no longer agree on the objects' numbers.
            self._refused = error
            raise

    def _keys(self, number: int) -> list[str]:
        internals = self._call.agents[number]
        self._call.lock(internals)
        self._call.note_outside()
        return list(self._call.transaction.snapshot(internals))

    def _sync(self, changes: list[Any], ticket: int | None) -> list[Any]:
        """Take the worker's changes. Give it those made here since, and the ticket's result."""
        table = self.table
        table.watch()
        self._passed |= {key: [given] for key, given in self.apply(changes).items()}
        passed = [] if ticket is None else self._passed.pop(ticket, [])
        if table.is_large:
            self._hold_shared_entries()
        state = {place: journal.read(self._call, *place) for place in self._held}

        def pack(value: Any) -> list[Tree]:
            return [table.pack(value)]

        roots = [*passed, *state.values()]
        with table.sending(table.changed(roots), roots) as of_objects:
            of_state = [
                [internals.number, key, self._hand_over(internals, key, value, pack)]
                for (internals, key), value in state.items()
                if value is not self._held[internals, key]
            ]
            return [of_objects, of_state, [*map(table.pack, passed[1:])]]

    def _hold_shared_entries(self) -> None:
        """Have the worker watch the entries that it holds only as an argument or a variable."""
        for internals in [*self._call.agents.values()]:
            for key, value in self._call.transaction.snapshot(internals).items():
                if id(value) in self.table.numbers:
                    self._held.setdefault((internals, key), object())

    handlers: ClassVar[Mapping[Operation, Callable[..., Any]]] = {
        **Host.handlers,
        "get": _get,
        "part": _part,
        "keys": _keys,
        "sync": _sync,
    }
