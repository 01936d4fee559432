"""The classes that a worker uses in place of the caller's, whose modules it cannot import."""

from __future__ import annotations

import collections
import copy
import dataclasses
import enum
import functools
import typing
from typing import Any

from ...pickling import restore
from . import traits
from .record_types import EXTRA, NO_DEFAULT, Field, extra_fields, field_names


class StandIn:
    """The base of the dataclasses that stand in for records."""

    #: The host's mark on the record that this one was made or copied from.
    __slots__ = ("_wire_mark",)


def stray_attributes(record: Any) -> set[str]:
    """What a program has assigned to a stand-in that is none of its fields."""
    if not isinstance(record, StandIn):
        return set()
    return vars(record).keys() - {EXTRA, *field_names(type(record)), *extra_fields(record)}


def record_class(name: str, family: str, fields: list[Field], words: list[str]) -> Any:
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
    if name.startswith("_") or name not in vars(record).get(EXTRA, ()):
        raise AttributeError(f"{type(record).__name__!r} object has no attribute {name!r}")
    return vars(record)[EXTRA][name]


def _typed_dict() -> Any:
    # Before Python 3.12 pydantic accepts only the backport, which workers do not have.
    try:
        from typing_extensions import TypedDict
    except ImportError:
        return typing.TypedDict
    return TypedDict


def reduce(value: Any, _protocol: int) -> tuple[Any, ...]:
    """No module holds a stand-in's class, so copies and pickles carry its description."""
    spec = value._wire_spec
    if isinstance(value, enum.Enum):
        return restore, ("stand-in", spec, value.value)
    if isinstance(value, tuple):
        return restore, ("stand-in", spec, *value)
    mark = {"_wire_mark": value._wire_mark} if hasattr(value, "_wire_mark") else None
    return restore, ("stand-in", spec), (vars(value), mark) if mark else vars(value)
