"""The worker's end of the values that cross, and of the changes that a program makes to them."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..shared import data, stand_ins
from ..shared.handle import Handle
from ..shared.messages import Operation
from ..shared.object_table import ObjectTable
from ..shared.objects import ATOMS, survey
from ..shared.wire import Codec, Tree, WireError, tagged
from .link import Link
from .proxies import ABSENT, AgentProxy, State
from .recent_calls import CutCall, LatestCalls

_ENDLESS = (itertools.count, itertools.cycle)


class WorkerCodec(Codec):
    """The worker's codec. It turns agents into proxies, and tracks those of the current run."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link = link
        self.agents: dict[int, AgentProxy] = {}
        #: Held for each exchange of numbered objects, so that both ends see them in one order.
        self.lock = threading.RLock()
        self.table = self.new_table()
        # The marked records of the program's own classes, by `id`. Each returns with its mark.
        self._marked: dict[int, tuple[Any, int]] = {}
        self._tickets = itertools.count()

    def clear(self) -> None:
        """Forget the last run."""
        self.agents = {}
        if self.classes.known:
            Codec.__init__(self)
            self._marked = {}
        if self.table.objects or self.table.classes is not self.classes:
            self.forget_objects()
        self.classes.defined = {}

    def new_table(self) -> ObjectTable:
        return _WorkerTable(self)

    def forget_objects(self) -> None:
        self.table = self.new_table()

    def is_state_unchanged(self) -> bool:
        """Whether that is certain without looking into any value."""
        return not any(
            proxy._state.assigned or survey(proxy._state.loaded.values()).objects
            for proxy in list(self.agents.values())
        )

    def pack_record(self, record: Any, pack: Callable[[Any], Tree]) -> Tree:
        _refuse_stray_attributes(record)
        tree = Codec.pack_record(self, record, pack)
        if id(record) in self._marked:
            tree["mark"] = self._marked[id(record)][1]
        elif hasattr(record, "_wire_mark"):
            tree["mark"] = record._wire_mark
        if hasattr(type(record), "__post_init__"):
            tree["is_built"] = True
        return tree

    def unpack_record(self, tree: Tree, unpack: Callable[[Tree], Any]) -> Any:
        record = self.classes.unpack_record(tree["v"], unpack)
        if "mark" in tree and isinstance(record, stand_ins.StandIn):
            record._wire_mark = tree["mark"]  # type: ignore[attr-defined]
        elif "mark" in tree:
            self._marked[id(record)] = record, tree["mark"]
        return record

    def pack_other(self, value: Any) -> Tree:
        if isinstance(value, AgentProxy):
            return tagged("agent", [value._state.agent, value._role])
        if isinstance(value, State | CutCall):
            return self.pack(dict(value))
        if isinstance(value, Handle):
            return self.pack(value._value())
        if (
            isinstance(value, Iterator | LatestCalls)
            and not hasattr(value, "read")
            and type(value) not in _ENDLESS
        ):
            return self.pack(list(value))
        if data.is_lazy(type(value)):
            return self.pack(value.collect())
        return super().pack_other(value)

    def unpack_agent(self, reference: Tree) -> AgentProxy:
        number, role = reference
        if number not in self.agents:
            self.agents[number] = AgentProxy(State(self, number), role)
        return self.agents[number]

    def receive(self, found: list[Any]) -> Any:
        """A value from the host: `[tree]`, `[tree, first number]` or `[tree, None, changes]`."""
        if len(found) == 1 and type(found[0]) in ATOMS:
            return found[0]
        if len(found) == 3:
            self.table.apply(found[2])
            return self.table.unpack(found[0])
        value = self.unpack(found[0])
        if type(value) not in ATOMS:
            self.table.add_all(survey([value]).objects.values(), *found[1:])
        return value

    def changes(
        self, values: Mapping[int, Any], roots: list[Any] | None = None, if_numbered: bool = False
    ) -> list[Any]:
        """What the host has not been told, as in `Report.changes`, with `values` as its results.

        `roots` are the only objects to look at, besides the state. `if_numbered` leaves out the
        values that a plain tree describes just as well.
        """
        table, states = self.table, [proxy._state for proxy in list(self.agents.values())]
        if if_numbered and values and not (table.objects or any(s.assigned for s in states)):
            values = self._with_numbered_objects(values)
        if not (table.objects or values) and (of_state := _assigned_atoms(states)) is not None:
            return [[], of_state, []] if of_state else []
        if roots is None and self.classes.known:
            for value in table.objects.values():
                _refuse_stray_attributes(value)
        if roots is not None:
            roots = [*roots, *(value for state in states for value in state.held())]
        changed = table.changed(roots)
        if not (changed or values or any(state.assigned for state in states)):
            return []
        try:
            with table.sending(changed, roots) as of_objects:
                of_state = [state.changes(changed) for state in states]
                if if_numbered:
                    values = self._with_numbered_objects(values)
                packed = [[key, table.pack(value)] for key, value in values.items()]
        except WireError as error:
            for state in states:
                state.require_packable(changed)
            raise WireError(f"a changed or passed value cannot be kept: {error}") from None
        for state in states:
            state.assigned.clear()
        changes = [of_objects, [change for change in of_state if any(change[1:])], packed]
        return changes if any(changes) else []

    def _with_numbered_objects(self, values: Mapping[int, Any]) -> Mapping[int, Any]:
        def needs_numbers(these: Any) -> bool:
            found = survey(these)
            return not (found.is_plain and self.table.numbers.keys().isdisjoint(found.objects))

        if not needs_numbers(values.values()):
            return {}
        return {key: value for key, value in values.items() if not survey([value]).has_converted}

    def call(self, operation: Operation, target: Sequence[Any], args: Any, kwargs: Any) -> Any:
        """Call a method or a tool on the host. Each side sees the other's changes."""
        given, ticket = (tuple(args), tuple(kwargs.items())), next(self._tickets)
        found, tree = survey(given), None
        if found.has_converted or not found.objects:
            tree = self.pack(given)
        if found.has_converted:
            given = self.table.as_it_crosses(given, tree)
            found = survey(given)
        # Mutable arguments and results travel with the changes, under the call's ticket.
        self._synchronise(given, {ticket: given} if found.objects else {})
        reply = [None]
        try:
            reply = self.link.reach_out(operation, *target, ticket, None if found.objects else tree)
        finally:
            results = self._synchronise(given, {}, ticket if found.objects or not reply else None)
        return self.unpack(reply[0]) if reply else results[0]

    def _synchronise(self, given: Any, values: dict[int, Any], ticket: int | None = None) -> Any:
        with self.lock:
            states = [proxy._state for proxy in list(self.agents.values())]
            is_touched = any(state.loaded or state.large for state in states)
            if not (is_touched or values or ticket is not None or self.table.objects):
                return []
            changes = self.changes(values, [given])
            of_objects, of_state, results = self.link.request("sync", changes, ticket)
            self.table.apply(of_objects)
            has_new_entries = False
            for agent, key, found in of_state:
                value = self.table.unpack(found[0]) if found else ABSENT
                if proxy := self.agents.get(agent):
                    has_new_entries |= key not in proxy._state.loaded
                    proxy._state.loaded[key] = value
                    proxy._state.large.pop(key, None)
            results = [*map(self.table.unpack, results)]
            if has_new_entries:  # They were not looked at for changes yet.
                self._synchronise(given, {})
            return results


class _WorkerTable(ObjectTable):
    """The objects that a program shares with the host."""

    def __init__(self, codec: WorkerCodec) -> None:
        super().__init__(codec, is_host=False)
        self.watch()

    def pack_other(self, value: Any) -> Tree:
        # A call in the middle of an exchange would start another exchange of the same objects.
        if isinstance(value, Handle) and not hasattr(value, "_result"):
            raise WireError(f"it holds the method `{value.__name__}`; call it to get a value")
        return super().pack_other(value)


def _assigned_atoms(states: list[State]) -> list[Any] | None:
    """The changes of a run that assigned only numbers and text, as most do, or else None."""
    changes = []
    for state in states:
        if state.assigned:
            packed = {}
            for key in state.assigned:
                if type(value := state.loaded[key]) not in ATOMS:
                    return None
                packed[key] = state.codec.pack(value)
            changes.append([state.agent, packed, []])
    for state in states:
        state.assigned.clear()
    return changes


def _refuse_stray_attributes(record: Any) -> None:
    if stray := stand_ins.stray_attributes(record):
        raise WireError(f"{type(record).__name__} has no field `{min(stray)}`, so it would be lost")
