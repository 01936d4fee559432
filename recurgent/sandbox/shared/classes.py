"""Users' classes and type annotations on the wire.

A worker cannot import the caller's modules, so it works on stand-ins with the same name and
fields. A stand-in that comes back becomes the real class again.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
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
from typing import Any, Literal, NamedTuple
from uuid import UUID

from ...pickling import restore
from . import traits

Tree = Any

NO_DEFAULT: Any = dataclasses.MISSING
#: The value of a field that only the real class can fill in, by its default factory.
LEFT_TO_HOST: Any = Ellipsis

_CLASS_LIMIT = 1000
_FIELD_LIMIT = 2000
# Where a pydantic model, and so its stand-in, keeps the fields that its class does not declare.
_EXTRA = "__pydantic_extra__"
_NAMED: dict[str, Any] = {
    kind.__name__: kind
    for kinds in (
        (str, int, float, bool, bytes, list, dict, set, frozenset, tuple, types.NoneType),
        (Decimal, dt.date, dt.datetime, dt.time, dt.timedelta, Path, UUID),
    )
    for kind in kinds
}


class Field(NamedTuple):
    """A field of a record class or a TypedDict."""

    name: str
    annotation: Any
    default: Any


def is_model(kind: type) -> bool:
    return hasattr(kind, "__pydantic_fields__") and not dataclasses.is_dataclass(kind)


def is_record(kind: Any) -> bool:
    """Whether `kind` is a dataclass, a pydantic model or a named tuple."""
    if not isinstance(kind, type):
        return False
    is_named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return is_named_tuple or dataclasses.is_dataclass(kind) or is_model(kind)


def is_type(value: Any) -> bool:
    return isinstance(value, type) or typing.get_origin(value) is not None


def fields_of(kind: Any) -> list[Field]:
    """The fields of a record class or a TypedDict."""
    if is_model(kind):
        return [
            Field(name, info.annotation, _default(info) if not info.is_required() else NO_DEFAULT)
            for name, info in kind.__pydantic_fields__.items()
        ]
    try:
        hints = typing.get_type_hints(kind)
    except NameError:
        hints = {}
    if dataclasses.is_dataclass(kind):
        return [
            Field(field.name, hints.get(field.name, Any), _default(field))
            for field in dataclasses.fields(kind)
        ]
    defaults = getattr(kind, "_field_defaults", {})
    names = getattr(kind, "_fields", hints)
    return [Field(name, hints.get(name, Any), defaults.get(name, NO_DEFAULT)) for name in names]


@functools.lru_cache(maxsize=_CLASS_LIMIT)
def _field_names(kind: Any) -> tuple[str, ...]:
    if is_model(kind):
        return tuple(sorted(kind.__pydantic_fields__))
    return tuple(sorted(field.name for field in dataclasses.fields(kind)))


#: The sorted names of the fields of a dataclass or a pydantic model.
field_names: Callable[[Any], tuple[str, ...]] = _field_names


def extra_fields(record: Any) -> dict[str, Any]:
    """The fields of a pydantic model, or of its stand-in, that its class does not declare."""
    extra = getattr(record, _EXTRA, None)
    return {key: vars(record).get(key, item) for key, item in extra.items()} if extra else {}


def stray_attributes(record: Any) -> set[str]:
    """What a program has assigned to a stand-in that is none of its fields."""
    if not isinstance(record, StandIn):
        return set()
    return vars(record).keys() - {_EXTRA, *field_names(type(record)), *extra_fields(record)}


def assign(record: Any, values: dict[str, Any]) -> None:
    """Set fields, declared or extra, without running any code of the record's class."""
    declared = field_names(type(record))
    if extra := {key: item for key, item in values.items() if key not in declared}:
        object.__setattr__(record, _EXTRA, extra)
    for key, item in values.items():
        if key in declared or key in vars(record):
            object.__setattr__(record, key, item)


class StandIn:
    """The base of the dataclasses that stand in for records."""

    #: The host's mark on the record that this one was made or copied from.
    __slots__ = ("_wire_mark",)


def _default(field: Any) -> Any:
    if field.default_factory in (list, dict, set):
        return field.default_factory()
    computed = field.default_factory not in (None, NO_DEFAULT)
    return LEFT_TO_HOST if computed or field.init is False else field.default


@functools.lru_cache(maxsize=_CLASS_LIMIT)
def _fields_with_dataclasses(model: Any) -> dict[str, Any]:
    """A model trusts the dataclasses that it is handed, and a program's must be checked."""
    import pydantic

    def has_dataclass(kind: Any) -> bool:
        return dataclasses.is_dataclass(kind) or any(map(has_dataclass, typing.get_args(kind)))

    config = pydantic.ConfigDict(arbitrary_types_allowed=True, revalidate_instances="always")
    return {
        field.name: pydantic.TypeAdapter(_NAMED["list"][field.annotation], config=config)
        for field in fields_of(model)
        if has_dataclass(field.annotation)
    }


def checked_field(model: Any, name: str, value: Any) -> Any:
    adapter = _fields_with_dataclasses(model).get(name)
    return adapter.validate_python([value])[0] if adapter else value


def is_typed_dict(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, dict) and hasattr(kind, "__required_keys__")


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
        if key not in _stand_ins:
            if len(_stand_ins) >= _CLASS_LIMIT:
                _stand_ins.clear()
            _stand_ins[key] = self._stand_in(name, family, members)
        kind = _stand_ins[key]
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
            kind = _record_class(title, base, fields, words)
        traits.give(kind, words)
        kind._wire_name = name
        kind._wire_spec = ["class", name, family, members]
        kind.__reduce_ex__ = _reduce_stand_in
        return kind

    def _unpack_default(self, default: Tree) -> Any:
        if not default:
            return NO_DEFAULT
        return self._unpack(default[0][0]) if default[0] else LEFT_TO_HOST


_stand_ins: dict[str, Any] = {}
_ENUMS: dict[str, Any] = {
    "strenum": enum.StrEnum,
    "flagenum": enum.IntFlag,
    "intenum": enum.IntEnum,
    "enum": enum.Enum,
}


def rebuild(
    kind: Any, values: dict[str, Any], extra: dict[str, Any], is_valid: bool = False
) -> Any:
    """The record that had these fields. A model is validated, unless it is known to be valid."""
    if issubclass(kind, tuple):
        return kind(**values)
    if is_model(kind):
        if is_valid:
            return kind.model_construct(**extra | values)
        if getattr(kind, "__pydantic_root_model__", False):
            return kind(values["root"])
        for key in _fields_with_dataclasses(kind).keys() & values.keys():
            values[key] = checked_field(kind, key, values[key])
        return kind.model_validate(extra | values, by_name=True, by_alias=False)
    # `__init__` is skipped, as in pickle: a record must not be initialised twice.
    record = object.__new__(kind)
    for field in dataclasses.fields(kind):
        if field.name in values:
            object.__setattr__(record, field.name, values[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            object.__setattr__(record, field.name, field.default_factory())
    if extra and hasattr(kind, "_wire_name"):
        setattr(record, _EXTRA, extra)
    return record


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


def _record_class(name: str, family: str, fields: list[Field], words: list[str]) -> Any:
    if family == "tuple":
        defaults = [field.default for field in fields if field.default is not NO_DEFAULT]
        names = [field.name for field in fields]
        return collections.namedtuple(name, names, rename=True, defaults=defaults)
    if family == "dict":
        return _typed_dict()(name, {field.name: field.annotation for field in fields})
    specs, after_default = [], False
    for field in fields:
        compare = traits.UNCOMPARED + field.name not in words
        if field.default is NO_DEFAULT:
            spec = dataclasses.field(kw_only=after_default, compare=compare)
        else:
            after_default = True
            factory = functools.partial(copy.deepcopy, field.default)
            spec = dataclasses.field(default_factory=factory, compare=compare)
        specs.append((field.name, field.annotation, spec))
    by_value = traits.BY_IDENTITY not in words
    return dataclasses.make_dataclass(
        name,
        specs,
        bases=(StandIn,),
        namespace={"__getattr__": _extra_field},
        eq=by_value,
        order=by_value and family == "ordered",
        unsafe_hash=by_value,
    )


def _extra_field(record: Any, name: str) -> Any:
    if name.startswith("_") or name not in vars(record).get(_EXTRA, ()):
        raise AttributeError(f"{type(record).__name__!r} object has no attribute {name!r}")
    return vars(record)[_EXTRA][name]


def _typed_dict() -> Any:
    # Before Python 3.12 pydantic accepts only the backport, which workers do not have.
    try:
        from typing_extensions import TypedDict
    except ImportError:
        return typing.TypedDict
    return TypedDict


def _reduce_stand_in(value: Any, _protocol: int) -> tuple[Any, ...]:
    """No module holds a stand-in's class, so copies and pickles carry its description."""
    spec = value._wire_spec
    if isinstance(value, enum.Enum):
        return restore, ("stand-in", spec, value.value)
    if isinstance(value, tuple):
        return restore, ("stand-in", spec, *value)
    mark = {"_wire_mark": value._wire_mark} if hasattr(value, "_wire_mark") else None
    return restore, ("stand-in", spec), (vars(value), mark) if mark else vars(value)
