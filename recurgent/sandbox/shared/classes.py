"""Users' classes and type annotations on the wire.

A worker cannot import the caller's modules, so it works on stand-ins with the same name and
fields. A stand-in that comes back becomes the real class again.
"""

from __future__ import annotations

import datetime as dt
import enum
import functools
import json
import operator
import types
import typing
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from . import stand_ins, traits
from .record_types import (
    LEFT_TO_HOST,
    NO_DEFAULT,
    Field,
    extra_fields,
    fields_of,
    is_record,
    is_typed_dict,
    rebuild,
)

Tree = Any

_CLASS_LIMIT = 1000
_FIELD_LIMIT = 2000
_NAMED: dict[str, Any] = {
    kind.__name__: kind
    for kinds in (
        (str, int, float, bool, bytes, list, dict, set, frozenset, tuple, types.NoneType),
        (Decimal, dt.date, dt.datetime, dt.time, dt.timedelta, Path, UUID),
    )
    for kind in kinds
}
_ENUMS: dict[str, Any] = {
    "strenum": enum.StrEnum,
    "flagenum": enum.IntFlag,
    "intenum": enum.IntEnum,
    "enum": enum.Enum,
}
_made_stand_ins: dict[str, Any] = {}


class Classes:
    """The classes that one codec has met, by the names that they travel under."""

    def __init__(self, pack: Callable[[Any], Tree], unpack: Callable[[Tree], Any]) -> None:
        self.known: dict[str, Any] = {}
        #: In a worker, the program's globals. A class there is used instead of a stand-in.
        self.defined: dict[str, Any] = {}
        self._specs: dict[Any, Tree] = {}
        self._pack, self._unpack = pack, unpack

    def pack(self, annotation: Any) -> Tree:
        """A type as a tree. What has no counterpart on the other side becomes `Any`."""
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is Literal:
            return ["literal", self._pack(list(arguments))]
        if origin is typing.Annotated:
            return self.pack(arguments[0])
        if origin is not None:
            head = "union" if origin in (typing.Union, types.UnionType) else self.pack(origin)
            return ["generic", head, [self.pack(argument) for argument in arguments]]
        if annotation is Ellipsis:
            return "..."
        if not isinstance(annotation, type):
            return "NoneType" if annotation is None else "Any"
        name = annotation.__name__
        if _NAMED.get(name) is annotation:
            return name
        if issubclass(annotation, enum.Enum) or is_record(annotation) or is_typed_dict(annotation):
            return self._spec(annotation)
        return "Any"

    def unpack(self, tree: Tree) -> Any:
        match tree:
            case "...":
                return Ellipsis
            case str(name):
                return _NAMED.get(name, Any)
            case ["literal", values]:
                return Literal[tuple(self._unpack(values))]
            case ["generic", "union", members]:
                return functools.reduce(operator.or_, map(self.unpack, members))
            case ["generic", head, arguments]:
                origin = self.unpack(head)
                return origin if origin is Any else origin[tuple(map(self.unpack, arguments))]
            case ["class", str(name), str(family), list(members)]:
                return self._class(name, family, members)
        raise ValueError("not a type")

    def unpack_enum(self, tree: Tree) -> type[enum.Enum]:
        kind = self.unpack(tree)
        if not (isinstance(kind, type) and issubclass(kind, enum.Enum)):
            raise ValueError("not an enum")
        return kind

    def pack_record(self, record: Any, pack: Callable[[Any], Tree]) -> Tree:
        _, name, family, members = self._spec(type(record))
        values = {member[0]: getattr(record, member[0], LEFT_TO_HOST) for member in members}
        packed = {key: pack(item) for key, item in values.items() if item is not LEFT_TO_HOST}
        if extra := extra_fields(record):
            return [name, family, packed, pack(extra)]
        return [name, family, packed]

    def unpack_fields(
        self, payload: Tree, unpack: Callable[[Tree], Any]
    ) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """A packed record's class, its declared fields and its extra ones."""
        name, family, packed, *packed_extra = payload
        values = {key: unpack(item) for key, item in packed.items()}
        extra = dict(unpack(packed_extra[0])) if any(packed_extra) else {}
        return self._class(name, family, [[key, "Any"] for key in values]), values, extra

    def unpack_record(self, payload: Tree, unpack: Callable[[Tree], Any]) -> Any:
        return rebuild(*self.unpack_fields(payload, unpack))

    def _spec(self, kind: Any) -> Tree:
        if kind not in self._specs:
            self._specs[kind] = "Any"  # What a recursive field sees while its class is described.
            try:
                members = self._members(kind)
            finally:
                del self._specs[kind]
            name = self._register(getattr(kind, "_wire_name", kind.__name__), kind)
            self._specs[kind] = ["class", name, _family_and_traits(kind), members]
        return self._specs[kind]

    def _members(self, kind: Any) -> Tree:
        if issubclass(kind, enum.Enum):
            return [[name, self._pack(member.value)] for name, member in kind.__members__.items()]
        return [
            [field.name, self.pack(field.annotation), *self._pack_default(field.default)]
            for field in fields_of(kind)
        ]

    def _pack_default(self, default: Any) -> Tree:
        if default is NO_DEFAULT:
            return []
        try:
            return [[self._pack(default)]]
        except ValueError:
            return [[]]

    def _register(self, name: str, kind: Any) -> str:
        """Remember `kind`. A second class of the same name travels as `Name#`."""
        while self.known.setdefault(name, kind) is not kind:
            name += "#"
        return name

    def _class(self, name: str, family: str, members: Tree) -> Any:
        if name not in self.known and _has_shape(self.defined.get(name), family, members):
            self._spec(self.defined[name])
        known = self.known.get(name)
        if known is not None:
            _, _, known_family, known_members = self._spec(known)
            fits = {member[0] for member in members} <= {member[0] for member in known_members}
            if fits and _is_enum(family) == _is_enum(known_family):
                return known
        if len(members) > _FIELD_LIMIT:
            raise ValueError(f"a class may have at most {_FIELD_LIMIT:,} members")
        key = json.dumps([name, family, members])
        if key not in _made_stand_ins:
            if len(_made_stand_ins) >= _CLASS_LIMIT:
                _made_stand_ins.clear()
            _made_stand_ins[key] = self._stand_in(name, family, members)
        kind = _made_stand_ins[key]
        if known is None and len(self.known) < _CLASS_LIMIT:
            self.known[name] = kind
            for member in members if not _is_enum(family) else ():
                self.unpack(member[1])
        return kind

    def _stand_in(self, name: str, family: str, members: Tree) -> Any:
        title = name.rstrip("#")
        if any(member[0].startswith("__") for member in members):
            raise ValueError("a member's name may not start with two underscores")
        kind: Any
        base, *words = family.split(" ")
        if base in _ENUMS:
            kind = _ENUMS[base](title, [(key, self._unpack(value)) for key, value in members])
        else:
            fields = [
                Field(key, self.unpack(annotation), self._unpack_default(default))
                for key, annotation, *default in members
            ]
            kind = stand_ins.record_class(title, base, fields, words)
        traits.give(kind, words)
        kind._wire_name = name
        kind._wire_spec = ["class", name, family, members]
        kind.__reduce_ex__ = stand_ins.reduce
        return kind

    def _unpack_default(self, default: Tree) -> Any:
        if not default:
            return NO_DEFAULT
        return self._unpack(default[0][0]) if default[0] else LEFT_TO_HOST


def _family_and_traits(kind: Any) -> str:
    if "_wire_spec" in vars(kind):
        return str(kind._wire_spec[2])
    return " ".join([_family(kind), *traits.of(kind)])


def _is_enum(family: str) -> bool:
    return family.partition(" ")[0] in _ENUMS


def _family(kind: Any) -> str:
    if issubclass(kind, enum.Enum):
        bases = {"strenum": str, "flagenum": enum.Flag, "intenum": int, "enum": object}
        return next(family for family, base in bases.items() if issubclass(kind, base))
    if issubclass(kind, tuple | dict):
        return "tuple" if issubclass(kind, tuple) else "dict"
    ordered = getattr(getattr(kind, "__dataclass_params__", None), "order", False)
    return "ordered" if ordered else "record"


def _has_shape(kind: Any, family: str, members: Tree) -> bool:
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return _is_enum(family) and [*kind.__members__] == [member[0] for member in members]
    if not is_record(kind) or _is_enum(family):
        return False
    return {field.name for field in fields_of(kind)} == {member[0] for member in members}
