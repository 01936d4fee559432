"""Reads the fields of users' record classes, and builds records from fields.

A record is an instance of a dataclass, a pydantic model or a named tuple.
"""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

NO_DEFAULT: Any = dataclasses.MISSING
#: The value of a field that only the real class can fill in, by its default factory.
LEFT_TO_HOST: Any = Ellipsis
#: Where a pydantic model, and so its stand-in, keeps the fields that its class does not declare.
EXTRA = "__pydantic_extra__"

_CACHED_CLASSES = 1000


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


def is_typed_dict(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, dict) and hasattr(kind, "__required_keys__")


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


def _default(field: Any) -> Any:
    if field.default_factory in (list, dict, set):
        return field.default_factory()
    computed = field.default_factory not in (None, NO_DEFAULT)
    return LEFT_TO_HOST if computed or field.init is False else field.default


@functools.lru_cache(maxsize=_CACHED_CLASSES)
def _field_names(kind: Any) -> tuple[str, ...]:
    if is_model(kind):
        return tuple(sorted(kind.__pydantic_fields__))
    return tuple(sorted(field.name for field in dataclasses.fields(kind)))


#: The sorted names of the fields of a dataclass or a pydantic model.
field_names: Callable[[Any], tuple[str, ...]] = _field_names


def extra_fields(record: Any) -> dict[str, Any]:
    """The fields of a pydantic model, or of its stand-in, that its class does not declare."""
    extra = getattr(record, EXTRA, None)
    return {key: vars(record).get(key, item) for key, item in extra.items()} if extra else {}


def assign(record: Any, values: dict[str, Any]) -> None:
    """Set fields, declared or extra, without running any code of the record's class."""
    declared = field_names(type(record))
    if extra := {key: item for key, item in values.items() if key not in declared}:
        object.__setattr__(record, EXTRA, extra)
    for key, item in values.items():
        if key in declared or key in vars(record):
            object.__setattr__(record, key, item)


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
        setattr(record, EXTRA, extra)
    return record


def checked_field(model: Any, name: str, value: Any) -> Any:
    adapter = _fields_with_dataclasses(model).get(name)
    return adapter.validate_python([value])[0] if adapter else value


@functools.lru_cache(maxsize=_CACHED_CLASSES)
def _fields_with_dataclasses(model: Any) -> dict[str, Any]:
    """A model trusts the dataclasses that it is handed, and a program's must be checked."""
    import pydantic

    def has_dataclass(kind: Any) -> bool:
        return dataclasses.is_dataclass(kind) or any(map(has_dataclass, typing.get_args(kind)))

    list_of: Any = list  # A type checker refuses a variable between the brackets of `list`.
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, revalidate_instances="always")
    return {
        field.name: pydantic.TypeAdapter(list_of[field.annotation], config=config)
        for field in fields_of(model)
        if has_dataclass(field.annotation)
    }
