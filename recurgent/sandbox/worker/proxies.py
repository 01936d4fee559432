"""Agents as a program sees them. The host owns their state; these hold what the program touched."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from ..shared.channel import dumps
from ..shared.handle import Handle
from ..shared.wire import Codec, Tree, WireError, tagged
from .link import Link

_ABSENT: Any = object()
_ENDLESS = (itertools.count, itertools.cycle)


class WorkerCodec(Codec):
    """The worker's codec. It turns agents into proxies, and tracks those of the current run."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link = link
        self.agents: dict[int, AgentProxy] = {}
        self.lock = threading.RLock()
        # The records that the host marked, by `id`. Each returns to the host with its mark.
        self._marked: dict[int, tuple[Any, int]] = {}

    def clear(self) -> None:
        """Forget the last run."""
        self.agents = {}
        if self.classes.known:
            Codec.__init__(self)
            self._marked = {}
        self.classes.defined = {}

    def pack_record(self, record: Any) -> Tree:
        tree = Codec.pack_record(self, record)
        if id(record) in self._marked:
            tree["mark"] = self._marked[id(record)][1]
        return tree

    def unpack_record(self, tree: Tree) -> Any:
        record = self.classes.unpack_record(*tree["v"])
        if "mark" in tree:
            self._marked[id(record)] = record, tree["mark"]
        return record

    def pack_other(self, value: Any) -> Tree:
        if isinstance(value, AgentProxy):
            return tagged("agent", [value._state.agent, value._role])
        if isinstance(value, State):
            return self.pack(dict(value))
        if isinstance(value, Handle):
            return self.pack(value())
        if (
            isinstance(value, Iterator)
            and not hasattr(value, "read")
            and type(value) not in _ENDLESS
        ):
            return self.pack(list(value))
        if isinstance(value, tuple):  # Such as `time.struct_time`.
            return self.pack(tuple(value))
        return super().pack_other(value)

    def unpack_agent(self, reference: Tree) -> AgentProxy:
        number, role = reference
        if number not in self.agents:
            self.agents[number] = AgentProxy(State(self, number), role)
        return self.agents[number]

    def changes(self) -> list[Any]:
        """What the host has not been told yet, as `[agent, {key: value}, [deleted key]]`."""
        changes = []
        for proxy in list(self.agents.values()):
            state = proxy._state
            if state.may_have_changed() and any((change := state.take_changes())[1:]):
                changes.append(change)
        return changes

    def call(self, agent: int, method: str, args: Any, kwargs: Any) -> Any:
        """Call a method on the host. It sees this program's changes, and the program sees its."""
        packed = self.pack(list(args)), {name: self.pack(item) for name, item in kwargs.items()}
        self._synchronise()
        try:
            return self.unpack(self.link.reach_out("call", agent, method, *packed))
        finally:
            self._synchronise()

    def call_tool(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call one of the agent's host tools."""
        packed = self.pack(list(args)), self.pack(kwargs)
        return self.unpack(self.link.reach_out("tool", function, *packed))

    def _synchronise(self) -> None:
        with self.lock:
            if any(proxy._state.is_touched() for proxy in list(self.agents.values())):
                for agent, key, found in self.link.request("sync", self.changes()):
                    self.agents[agent]._state.refresh(key, found)


class State(MutableMapping[str, Any]):
    """An agent's state in a worker. It fetches each entry on first use, and tracks changes."""

    def __init__(self, codec: WorkerCodec, agent: int) -> None:
        self.codec = codec
        self.agent = agent
        self._values: dict[str, Any] = {}
        self._assigned: dict[str, None] = {}
        # Values that can change in place, as the host last knew them.
        self._baselines: dict[str, str] = {}

    def load(self, key: str, found: list[Tree]) -> None:
        self._values[key] = self.codec.unpack(found[0]) if found else _ABSENT
        self._note_baseline(key, found[0] if found else None)

    def refresh(self, key: str, found: list[Tree]) -> None:
        """Take the host's newer value, in place where the program may hold an alias to it."""
        old: Any = self._values.get(key)
        self.load(key, found)
        new = self._values[key]
        same_type = type(old) is type(new)
        if same_type and isinstance(old, list | dict | set):
            old.clear()
            (old.extend if isinstance(old, list) else old.update)(new)
            self._values[key] = old

    def may_have_changed(self) -> bool:
        return bool(self._assigned or self._baselines)

    def is_touched(self) -> bool:
        return bool(self._values)

    def take_changes(self) -> list[Any]:
        changed, deleted = {}, []
        for key in self._assigned | self._baselines:
            if self._values[key] is _ABSENT:
                deleted.append(key)
                self._note_baseline(key, None)
                continue
            try:
                tree = self.codec.pack(self._values[key])
            except WireError as error:
                raise WireError(f"the state's {key!r} cannot be kept: {error}") from None
            before = self._baselines.get(key)
            if self._note_baseline(key, tree) != before or key in self._assigned:
                changed[key] = tree
        self._assigned.clear()
        return [self.agent, changed, deleted]

    def _note_baseline(self, key: str, tree: Tree) -> str | None:
        if type(tree) in (list, dict):
            # A baseline is kept as text, because 1, 1.0 and True are equal as values.
            self._baselines[key] = dumps(tree)
            return self._baselines[key]
        self._baselines.pop(key, None)
        return None

    def __getitem__(self, key: str) -> Any:
        if key not in self._values and isinstance(key, str):
            with self.codec.lock:
                if key not in self._values:
                    self.load(key, self.codec.link.request("get", self.agent, key))
        value = self._values.get(key, _ABSENT)
        if value is _ABSENT:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"the state's keys are strings, not {type(key).__name__}")
        with self.codec.lock:
            self._values[key] = value
            self._assigned[key] = None

    def __delitem__(self, key: str) -> None:
        self[key]
        self[key] = _ABSENT

    def __iter__(self) -> Iterator[str]:
        keys = dict.fromkeys([*self.codec.link.request("keys", self.agent), *self._values])
        return (key for key in keys if self._values.get(key) is not _ABSENT)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> dict[str, Any]:
        return dict(self)


class Method(Handle):
    """A method of an agent, whose calls go to the host."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        state = self.__self__._state
        return state.codec.call(state.agent, self.__name__, args, kwargs)


class AgentProxy:
    """An agent as a program holds it: `self`, a child, or an argument."""

    __slots__ = ("_method_of_self", "_role", "_state")
    _state: State
    _role: str
    #: Set on the program's own agent, where a missing name is a method only if it is known as one.
    _method_of_self: Callable[[str], Any] | None

    def __init__(self, state: State, role: str) -> None:
        _set(self, "_state", state)
        _set(self, "_role", role)
        _set(self, "_method_of_self", None)

    @property
    def runtime_context(self) -> State:
        return self._state

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        return self._state

    def remember(self, /, **entries: Any) -> AgentProxy:
        self._state.update(entries)
        return self

    def delegate(self, role: str, **settings: Any) -> Any:
        codec = self._state.codec
        packed = codec.pack(role), codec.pack(settings)
        return codec.unpack(codec.link.reach_out("delegate", self._state.agent, *packed))

    def __getattr__(self, name: str) -> Any:
        if name[:2] == "__":
            raise AttributeError(name)
        try:
            return self._state[name]
        except KeyError:
            pass
        if self._method_of_self:
            return self._method_of_self(name)
        if name.startswith("_"):
            raise AttributeError(name)
        return Method(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._state[name] = value

    def __delattr__(self, name: str) -> None:
        if self._state.pop(name, _ABSENT) is _ABSENT:
            raise AttributeError(name)

    def __deepcopy__(self, _memo: Any) -> AgentProxy:
        return self

    def __repr__(self) -> str:
        return f"<Agent {self._role!r}>"


_set = object.__setattr__
