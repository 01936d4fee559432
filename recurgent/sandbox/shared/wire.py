"""Values as JSON trees that keep their types.

What JSON would change silently travels as `{"$": tag, "v": payload}`. Unpacking builds only the
types that this package lists and the classes that this codec was shown, so a tree cannot name code
to run. The buffers of frames and arrays stay raw `bytes`, and a channel carries them as they are.
"""

from __future__ import annotations

import datetime as dt
import enum
import json
from collections import UserList, UserString
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

from . import classes, data, pydantic_values, record_types, zones
from .forms import FORMS, TAGS, LostFactory, Parts, in_zone
from .forms import WireError as WireError
from .objects import ATOMS

Tree = Any

_PLAIN = ATOMS - {int}
_TEXT = frozenset({str})
# Python refuses to print very long integers in decimal, so those travel in hexadecimal.
_PRINTABLE = 10**600
_SHORT_BYTES = 1024
# For each of these types, what gives an instance of a subclass as the type itself.
_AS_BASE: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    list: list,
    dict: lambda value: dict(value.items()),
}


class Codec:
    """Packs values into trees and back, and remembers the classes that it has met."""

    #: Whether a table's rows may be packed all at once, without a call of `_pack` for each.
    _copies_rows = True

    def __init__(self) -> None:
        self.classes = classes.Classes(self.pack, self.unpack)
        #: Those of numpy, pandas, polars and pyarrow whose values it has packed.
        self.libraries: set[str] = set()

    def pack(self, value: Any) -> Tree:
        if (kind := type(value)) in _PLAIN or (kind is int and -_PRINTABLE < value < _PRINTABLE):
            return value
        try:
            return self._pack(value)
        except RecursionError:
            raise WireError("it contains itself, or is nested too deeply") from None

    def unpack(self, tree: Tree) -> Any:
        if type(tree) in ATOMS:
            return tree
        try:
            return self._unpack(tree)
        except WireError:
            raise
        except Exception as error:
            raise WireError(f"it cannot be rebuilt: {reason(error)}") from error

    def pack_record(self, record: Any, pack: Callable[[Any], Tree]) -> Tree:
        return tagged("record", self.classes.pack_record(record, pack))

    def unpack_record(self, tree: Tree, unpack: Callable[[Tree], Any]) -> Any:
        return self.classes.unpack_record(tree["v"], unpack)

    def pack_other(self, value: Any) -> Tree:
        """Each side extends this with its own idea of an agent."""
        if data.is_lazy(type(value)):
            raise WireError("a LazyFrame is a query and holds no data; pass its `.collect()`")
        if isinstance(value, Mapping):
            return self._pack(dict(value.items()))
        if isinstance(value, UserList | UserString):
            return self._pack(value.data)
        if isinstance(value, Sequence) and hasattr(value, "_fields"):  # Such as a SQLAlchemy Row.
            return self._pack(tuple(value))
        raise WireError(
            f"a value of type {type(value).__name__} cannot cross the sandbox; use plain data, "
            "dates, decimals, paths, enums, dataclasses, pydantic models, frames or arrays"
        )

    def pack_data(self, value: Any) -> Tree:
        """A library's value. Its tag has a dot, and `columns` tells its kinds without its data."""
        columns = data.columns(value)
        tree = self._pack_part(value)
        if columns is not None:
            is_frame = data.is_frame(value)
            tree["columns"] = [[str(c.label) if is_frame else None, c.family] for c in columns]
        return tree

    def _pack_part(self, value: Any) -> Tree:
        if type(value) is bytes and len(value) > _SHORT_BYTES:
            return tagged("bytes", value)
        if not (library := data.library_of(type(value))):
            return self._pack(value)
        try:
            form, parts = data.module(library).take_apart(value)
        except (ValueError, TypeError, NotImplementedError) as error:
            raise WireError(str(error)) from None
        self.libraries.add(library)
        return tagged(f"{library}.{form}", [*map(self._pack_part, parts)])

    def unpack_agent(self, reference: Tree) -> Any:
        raise WireError("agents are not available here")

    def _pack(self, value: Any) -> Tree:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is int:
            return value if -_PRINTABLE < value < _PRINTABLE else tagged("int", hex(value))
        if kind is list or kind is Parts:
            return self._pack_all(value)
        if kind is dict and "$" not in value and _TEXT.issuperset(map(type, value)):
            tree = value.copy()
            for key, item in value.items():
                if type(item) not in _PLAIN:
                    tree[key] = self._pack(item)
            return tree
        if kind in TAGS:
            return self._pack_as(TAGS[kind], value)
        return self._pack_by_family(value)

    def _pack_as(self, tag: str, value: Any) -> Tree:
        return {"$": tag, "v": self._pack(FORMS[tag][1](value))}

    def _pack_all(self, items: list[Any]) -> Tree:
        if len(items) > 8:
            kinds = set(map(type, items))
            if _are_their_own_trees(items, kinds):
                return [*items]
            cells = _cells(items) if kinds == {dict} and self._copies_rows else None
            if cells and _are_their_own_trees(cells, set(map(type, cells))):
                return [*map(dict.copy, items)]
        return list(map(self._pack, items))

    def _pack_by_family(self, value: Any) -> Tree:
        if isinstance(value, PurePath):
            return tagged("path", str(value))
        if isinstance(value, enum.Enum):
            return tagged("enum", [self.classes.pack(type(value)), self._pack(value.value)])
        if record_types.is_record(type(value)):
            return self.pack_record(value, self._pack)
        if record_types.is_type(value):
            return tagged("type", self.classes.pack(value))
        if isinstance(value, dt.tzinfo):
            return self._pack(in_zone(zones.standard, value))
        if isinstance(value, MappingView):
            return self._pack_all([*value])  # type: ignore[misc]
        is_other = isinstance(value, list | dict | tuple | Iterator) or data.is_lazy(type(value))
        if data.library_of(type(value)) and not is_other:
            return self.pack_data(value)
        if pydantic_values.name_of(value):
            tag, parts = pydantic_values.take_apart(value)
            return tagged(tag, self._pack(Parts(parts)))
        for base in type(value).__mro__:
            if base in _AS_BASE:
                return Codec._pack(self, _AS_BASE[base](value))
            if base in TAGS:
                return self._pack_as(TAGS[base], value)
        return self.pack_other(value)

    def _unpack(self, tree: Tree) -> Any:
        kind = type(tree)
        if kind is list:
            if ATOMS.issuperset(map(type, tree)):
                return tree.copy()
            cells = _cells(tree) if len(tree) > 8 and {*map(type, tree)} == {dict} else None
            if cells and ATOMS.issuperset(map(type, cells)):
                return [*map(dict.copy, tree)]
            return list(map(self._unpack, tree))
        if kind is not dict:
            return tree
        if "$" not in tree:
            value = tree.copy()
            for key, item in tree.items():
                if type(item) not in ATOMS:
                    value[key] = self._unpack(item)
            return value
        tag, payload = tree["$"], tree["v"]
        match tag:
            case "int":
                return int(payload, 16)
            case "path":
                return Path(payload)
            case "enum":
                return self.classes.unpack_enum(payload[0])(self._unpack(payload[1]))
            case "record":
                return self.unpack_record(tree, self._unpack)
            case "type":
                return self.classes.unpack(payload)
            case "agent":
                return self.unpack_agent(payload)
            case "secret" | "url":
                return pydantic_values.build(tag, *self._unpack(payload))
        if "." in tag:
            library, form = tag.split(".")
            return data.module(library).build(form, self._unpack(payload))
        return FORMS[tag][2](self._unpack(payload))


def _are_their_own_trees(values: list[Any], kinds: set[type]) -> bool:
    if int not in kinds or not kinds <= ATOMS:
        return kinds <= ATOMS
    numbers = values if len(kinds) == 1 else [value for value in values if type(value) is int]
    return max(map(abs, numbers)) < _PRINTABLE


def _cells(rows: list[dict[Any, Any]]) -> list[Any] | None:
    """All the values of these dicts, unless one has a key that JSON cannot hold as it is."""
    if not _TEXT.issuperset(map(type, chain.from_iterable(rows))) or "$" in set().union(*rows):
        return None
    return [*chain.from_iterable(map(dict.values, rows))]


def rebuild_stand_in(spec: Tree, *arguments: Any) -> Any:
    """An instance of the stand-in class that `spec` describes, for a copy or a pickle."""
    if spec[0] == "factory":
        return LostFactory(spec[1])
    kind: Any = Codec().classes.unpack(spec)
    return kind(*arguments) if issubclass(kind, enum.Enum | tuple) else object.__new__(kind)


def tagged(tag: str, payload: Tree) -> Tree:
    return {"$": tag, "v": payload}


def holds_agent(tree: Tree) -> bool:
    """Whether the tree refers to an agent, by a number that means nothing outside its call."""
    return '"$": "agent"' in json.dumps(tree, default=len)


def reason(error: Any) -> str:
    if type(error).__name__ != "ValidationError" or not hasattr(error, "title"):
        return str(error)
    return "; ".join(
        f"{'.'.join(map(str, [error.title, *problem['loc']]))}: {problem['msg']} "
        f"(got {problem['input']!r:.200})"
        for problem in error.errors()[:4]
    )
