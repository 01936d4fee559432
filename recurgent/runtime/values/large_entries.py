"""The host's side of a large list, dict or set in the state, of which a program uses parts."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...sandbox.shared.objects import TUPLE, contents, kind_of, reuse, survey
from ...sandbox.shared.wire import Tree, WireError
from ...signatures.secret_values import learn
from ..call import Call
from ..transaction import ABSENT
from . import journal
from .host_table import HostTable

if TYPE_CHECKING:
    from ..internals import AgentInternals

#: An entry is large if it holds more items than this, at any depth.
FEW_ITEMS = 1000

_CHARACTERS_AN_ITEM = 100
_CONTAINERS = frozenset({list, set, dict, defaultdict, Counter, OrderedDict})


def is_large(value: Any) -> bool:
    if type(value) not in _CONTAINERS:
        return False
    room, values = FEW_ITEMS, [value]
    for each in values:
        if type(each) is str or type(each) is bytes:
            room -= len(each) // _CHARACTERS_AN_ITEM
        elif type(each) in _CONTAINERS:
            room -= len(each)
            values += () if room < 0 else each.values() if isinstance(each, dict) else each
        elif kind_of(type(each)) >= TUPLE:
            room -= len(parts := contents(each))
            values += parts
        if room < 0:
            return True
    return False


class LargeEntry:
    """Reads and changes the entry for one run. Each change can be undone without a copy of it."""

    def __init__(
        self, call: Call, table: HostTable, internals: AgentInternals, key: str, value: Any
    ) -> None:
        self._call, self._table = call, table
        self.internals, self.key, self.value = internals, key, value
        #: Whether the program has added, replaced or removed an item.
        self.is_changed = False
        #: The items that it was given or has put in, as pairs of a key and a value.
        self._parts: list[tuple[Any, Any]] = []

    def empty(self) -> Any:
        kind = type(self.value)
        return kind(self.value.default_factory) if kind is defaultdict else kind()

    def serve(self, action: str, key: Tree = None, trees: Any = ()) -> list[Any]:
        """`[answer]`, or `[]` if the worker must fetch the whole entry."""
        value, table = self.value, self._table
        if action == "whole":
            return table.send(value)
        self._call.note_outside()  # A record of this call would need the whole entry.
        key = table.codec.unpack(key)
        if self._has_crossed:
            return []
        match action:
            case "size":
                return [len(value)]
            case "holds":
                return [key in value]
            case "item":
                return self._item(key)
            case "extend":
                size, items = len(value), [*map(table.unpack, trees)]
                self._before_change(lambda it: it.__delitem__(slice(size, None)))
                value.extend(items)
                self._note_parts([(None, item) for item in items])
            case "put" if type(value) is not list or -len(value) <= key < len(value):
                self._put(key, table.unpack(trees[0]))
            case "remove":
                self._remove(key)
            case _:
                return []
        return [None]

    def is_touched_by(self, edited: dict[int, Any]) -> bool:
        """Whether it has changed, by itself or through one of these objects that the worker has."""
        parts = [self.value] if self._has_crossed else (item for _, item in self._parts)
        return self.is_changed or bool(edited and edited.keys() & survey(parts).objects.keys())

    @property
    def _has_crossed(self) -> bool:
        """Whether the worker has the whole of it, perhaps under another name."""
        return id(self.value) in self._table.numbers

    def parts_are_valid(self) -> bool:
        """Whether the entry is sure to fit its annotation still, with no need to convert it."""
        declaration = self.internals.declaration
        if self.key not in declaration.fields:
            return True
        if self._has_crossed or not declaration.checks_items_apart(self.key):
            return False
        excerpt = self._excerpt(self._parts)
        try:
            checked = declaration.admit(self.key, excerpt)
        except ValueError:
            return False
        return reuse(excerpt, checked, is_checked=True) is excerpt

    def _item(self, key: Any) -> list[Any]:
        value, is_slice = self.value, type(key) is list
        if isinstance(value, dict):
            item = value.get(key, ABSENT)
        elif is_slice:
            item = value[slice(*key)]
        else:
            item = value[key] if -len(value) <= key < len(value) else ABSENT
        if item is ABSENT:
            return [[]]
        if survey([item]).has_converted:  # The program would change a copy.
            return []
        self._note_parts([(key, each) for each in (item if is_slice else [item])])
        try:
            return [self._table.send(item)]
        except WireError:
            return []

    def _put(self, key: Any, item: Any) -> None:
        value = self.value
        if type(value) is set:
            if key not in value:
                self._before_change(lambda it: it.discard(key))
            value.add(key)
        else:
            old = value[key] if type(value) is list else value.get(key, ABSENT)
            self._before_change(
                lambda it: it.pop(key, None) if old is ABSENT else it.__setitem__(key, old)
            )
            value[key] = item
        self._note_parts([(key, item)])

    def _remove(self, key: Any) -> None:
        value = self.value
        if type(value) is set and key in value:
            self._before_change(lambda it: it.add(key))
            value.remove(key)
        elif type(value) is list and key == -1:
            start, last = len(value) - 1, value[-1:]
            self._before_change(lambda it: it.__setitem__(slice(start, None), last))
            value.pop()
        else:
            self._table.keep(value)  # Only a copy can bring the order back.
            self.is_changed = True
            del value[key]

    def _before_change(self, undo: Callable[[Any], object]) -> None:
        journal.keep_change(self._call, self.value, undo)
        self.is_changed = True

    def _note_parts(self, parts: list[tuple[Any, Any]]) -> None:
        self._parts += parts
        # A table's first row may name the column that holds its secrets.
        header = [(0, row) for row in self.value[:1]] if type(self.value) is list else []
        learn(self.internals.redact, self._excerpt([*header, *parts]), self.key)

    def _excerpt(self, parts: list[tuple[Any, Any]]) -> Any:
        excerpt = self.empty()
        if type(excerpt) is list:
            return [item for _, item in parts]
        excerpt.update(dict(parts))
        return excerpt
