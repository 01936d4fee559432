"""Agents as a program sees them. The host owns their state; these hold what the program touched."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from ..shared.handle import Handle
from ..shared.object_table import ObjectTable
from ..shared.objects import survey
from ..shared.wire import Tree, WireError
from .large_entries import LargeEntry

if TYPE_CHECKING:
    from .codec import WorkerCodec

ABSENT: Any = object()


class State(MutableMapping[str, Any]):
    """An agent's state in a worker. It fetches each entry on first use, and tracks changes."""

    _is_in_part = False

    def __init__(self, codec: WorkerCodec, agent: int) -> None:
        self.codec = codec
        self.agent = agent
        self.loaded: dict[str, Any] = {}
        #: The keys that were assigned or deleted since the host was last told.
        self.assigned: dict[str, None] = {}
        #: The entries that stay on the host, which only `in_part` gives out.
        self.large: dict[str, LargeEntry] = {}

    @functools.cached_property
    def in_part(self) -> State:
        """The same state, for the places where a program can do with a `LargeEntry`."""
        state = copy.copy(self)
        state._is_in_part = True
        return state

    def held(self) -> Iterator[Any]:
        """The values that the program may have changed in place."""
        yield from self.loaded.values()
        for entry in self.large.values():
            yield from entry.parts

    def load(self, key: str, found: list[Any]) -> None:
        self.loaded[key] = self.codec.receive(found) if found else ABSENT

    def changes(self, changed: dict[int, Any]) -> list[Any]:
        """The entries that were assigned or that hold a changed object, and the deleted keys."""
        packed, deleted = {}, []
        for key in self._keys_touched(changed):
            if self.loaded[key] is ABSENT:
                deleted.append(key)
            else:
                packed[key] = self._pack(key, self.codec.table)
        return [self.agent, packed, deleted]

    def require_packable(self, changed: dict[int, Any]) -> None:
        """Raise a WireError that names the entry that is to blame for one, if any is."""
        for key in self._keys_touched(changed):
            if self.loaded[key] is not ABSENT:
                self._pack(key, self.codec.new_table())

    def _keys_touched(self, changed: dict[int, Any]) -> dict[str, None]:
        if not changed:
            return self.assigned
        return self.assigned | {
            key: None
            for key, value in self.loaded.items()
            if id(value) in changed or not changed.keys().isdisjoint(survey([value]).objects)
        }

    def _pack(self, key: str, table: ObjectTable) -> Tree:
        try:
            return table.pack(self.loaded[key])
        except WireError as error:
            raise WireError(f"the state's {key!r} cannot be kept: {error}") from None

    def __getitem__(self, key: str) -> Any:
        if key not in self.loaded and isinstance(key, str):
            with self.codec.lock:
                if self._is_in_part and key in self.large:
                    return self.large[key]
                if key not in self.loaded:
                    found = self.codec.link.request("get", self.agent, key, self._is_in_part)
                    if type(found) is dict:
                        state = self.codec.agents[self.agent]._state
                        return self.large.setdefault(key, LargeEntry(state, key, **found))
                    self.load(key, found)
                    if key in self.large:
                        self.large.pop(key).loaded = self.loaded[key]
        value = self.loaded.get(key, ABSENT)
        if value is ABSENT:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"the state's keys are strings, not {type(key).__name__}")
        if type(value) is Method:
            value = value._value()
        with self.codec.lock:
            if type(value) is LargeEntry:
                if value is self.large.get(key):
                    return
                value = value.whole()
            self.large.pop(key, None)
            self.loaded[key] = value
            self.assigned[key] = None

    def __delitem__(self, key: str) -> None:
        self[key]
        self[key] = ABSENT

    def __iter__(self) -> Iterator[str]:
        keys = dict.fromkeys([*self.codec.link.request("keys", self.agent), *self.loaded])
        return (key for key in keys if self.loaded.get(key) is not ABSENT)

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
        return state.codec.call("call", (state.agent, self.__name__), args, kwargs)

    def _refuse_typo(self) -> None:
        state = self.__self__._state
        state.codec.link.request("spelling", state.agent, self.__name__)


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
        return self._state.codec.agents[self._state.agent]._state

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        return self.runtime_context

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
        if self._state.pop(name, ABSENT) is ABSENT:
            raise AttributeError(name)

    def __deepcopy__(self, _memo: Any) -> AgentProxy:
        return self

    def __repr__(self) -> str:
        return f"<Agent {self._role!r}>"


def in_part(holder: Any) -> Any:
    """An agent or a state whose large entries stay on the host. Any other value stays as it is."""
    if type(holder) is not AgentProxy:
        return holder.in_part if type(holder) is State else holder
    proxy = AgentProxy(holder._state.in_part, holder._role)
    _set(proxy, "_method_of_self", holder._method_of_self)
    return proxy


_set = object.__setattr__
