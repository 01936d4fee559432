"""A large list, dict or set in the state, which stays on the host while a program uses parts."""

from __future__ import annotations

import copy
import operator
from collections import Counter
from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from ..shared.objects import ATOMS, survey
from ..shared.wire import Tree, WireError

if TYPE_CHECKING:
    from .proxies import State

_ABSENT: Any = object()
# One request takes about as long as sending this many items does.
_ITEMS_A_REQUEST, _FREE_REQUESTS = 50, 20
_BY_KEY = frozenset({"get", "setdefault", "pop", "add", "discard", "remove"})


class LargeEntry:
    """Acts like the entry, by asking the host. For anything else it fetches the whole, once."""

    __slots__ = ("_empty", "_key", "_number", "_requests_left", "_state", "loaded", "parts")

    def __init__(self, state: State, key: str, number: int, empty: Tree, size: int) -> None:
        self._state, self._key, self._number = state, key, number
        self._empty = state.codec.unpack(empty)
        self._requests_left = _FREE_REQUESTS + size // _ITEMS_A_REQUEST
        #: The whole entry, once it has been fetched.
        self.loaded: Any = None
        #: The mutable items that it gave or took, which the program may go on to change.
        self.parts: list[Any] = []

    def whole(self) -> Any:
        state = self._state
        with state.codec.lock:
            if self.loaded is None and state.large.get(self._key) is self:
                self.loaded = state[self._key]
            elif self.loaded is None:  # Another value has taken its place in the state.
                self.loaded = state.codec.receive(self._request("whole"))
        return self.loaded

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._empty)

    def __len__(self) -> int:
        return int(self._ask("size", len))

    def __contains__(self, key: Any) -> bool:
        return bool(self._ask("holds", lambda whole: key in whole, key))

    def __getitem__(self, key: Any) -> Any:
        if type(self._empty) is not list:
            return self._on_excerpt([key], lambda it: it[key])
        place = [key.start, key.stop, key.step] if type(key) is slice else key
        if type(key) in (int, slice) and (found := self._fetch(place)):
            return found[0]
        return self.whole()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(self._empty, dict) or (type(self._empty) is list and type(key) is int):
            self._ask("put", lambda whole: operator.setitem(whole, key, value), key, [value])
        else:
            self.whole()[key] = value

    def __delitem__(self, key: Any) -> None:
        self._on_excerpt([key], lambda it: operator.delitem(it, key))

    def __iadd__(self, items: list[Any]) -> Any:
        if type(self._empty) is not list:
            whole = self.whole()
            whole += items
            return whole
        self._extend(items)
        return self

    def __getattr__(self, name: str) -> Any:
        getattr(self._empty, name)  # This raises the AttributeError of the entry's own type.

        def method(*args: Any, **kwargs: Any) -> Any:
            def apply(target: Any, *given: Any) -> Any:
                return getattr(target, name)(*(given or args), **kwargs)

            match self._empty, name, args:
                case _ if kwargs or self.loaded is not None:
                    pass
                case list(), "append" | "extend", [given]:
                    return self._extend([given] if name == "append" else [*given])
                case list(), "pop", [] | [int()]:
                    with self._state.codec.lock:
                        item = self[args[0] if args else -1] if self else apply(self._empty)
                        self._ask("remove", apply, args[0] if args else -1)
                    return item
                case dict() | set(), _, [key, *_] if name in _BY_KEY:
                    return self._on_excerpt([key], apply)
                case dict() | set(), "update", [given]:
                    if not isinstance(given, Mapping):
                        given = [*given] if isinstance(self, Counter | set) else dict(given)
                    return self._on_excerpt([*given], lambda it: apply(it, given))
            return apply(self.whole())

        return method

    def _extend(self, items: list[Any]) -> None:
        self._ask("extend", lambda whole: whole.extend(items), None, items)

    def _on_excerpt(self, keys: list[Any], action: Callable[[Any], Any]) -> Any:
        """Apply an action to a dict or set of these keys alone, and pass its changes on."""
        excerpt, is_set = copy.copy(self._empty), type(self._empty) is set
        if type(excerpt) is list or len(keys) > self._requests_left:
            return action(self.whole())
        with self._state.codec.lock:
            keys = [*dict.fromkeys(keys)]
            for key in keys:
                if is_set:
                    excerpt.update([key] if key in self else [])
                elif found := self._fetch(key):
                    excerpt[key] = found[0]
            if self.loaded is not None:
                return action(self.loaded)
            before, result = dict.fromkeys(excerpt) if is_set else dict(excerpt), action(excerpt)
            for key in keys:
                if key in before and key not in excerpt:
                    self._ask("remove", methodcaller("remove" if is_set else "pop", key), key)
                elif is_set and key in excerpt and key not in before:
                    self._ask("put", methodcaller("add", key), key, [None])
                elif not is_set and excerpt.get(key, _ABSENT) is not before.get(key, _ABSENT):
                    self[key] = excerpt[key]
        return result

    def _fetch(self, key: Any) -> list[Any]:
        """`[item]`, or `[]` if there is none or the whole entry had to be fetched."""
        with self._state.codec.lock:
            found = self._ask("item", lambda _: [], key)
            items = [self._state.codec.receive(found)] if found else []
        self.parts += [item for item in items if type(item) not in ATOMS]
        return items

    def _ask(
        self, action: str, on_whole: Callable[[Any], Any], key: Any = None, items: Any = ()
    ) -> Any:
        """Have the host do the action on its entry, or else fetch all of that for `on_whole`."""
        codec, self._requests_left = self._state.codec, self._requests_left - 1
        with codec.lock:
            # An iterator would be used up by crossing, and a record as a key would lose identity.
            is_key = (action == "item" and type(self._empty) is list) or not survey([key]).objects
            if self.loaded is None and self._requests_left >= 0 and is_key:
                try:
                    if survey([key, *items]).has_converted:
                        raise WireError
                    with codec.table.sending({}):
                        trees = codec.pack(key), [*map(codec.table.pack, items)]
                        if not (answer := self._request(action, *trees)):
                            raise WireError
                except WireError:
                    pass
                else:
                    self.parts += [item for item in items if type(item) not in ATOMS]
                    return answer[0]
            return on_whole(self.whole())

    def _request(self, *parameters: Any) -> Any:
        return self._state.codec.link.request("part", self._number, *parameters)
