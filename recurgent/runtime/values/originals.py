"""Builds the records that return from a program, running their class's code exactly when it is due.

A record that a program made is built by its class. One that it was given must not be made anew: a
validator that hashes or parses would do so twice, and private attributes would be lost. So it
returns as a copy of its original, in which only what follows from the program's changes is redone.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ...sandbox.shared import record_types
from ...sandbox.shared.channel import dumps
from ...sandbox.shared.objects import Earlier, copy_of, reuse, shallow_copy
from ...sandbox.shared.wire import Tree

_MISSING: Any = dataclasses.MISSING


@functools.lru_cache(maxsize=1000)
def _runs_own_code(kind: Any) -> bool:
    """Whether making an instance does more than check types and store fields."""
    if not record_types.is_model(kind):
        return hasattr(kind, "__post_init__") or hasattr(kind, "__pydantic_validator__")
    return bool(kind.__pydantic_post_init__) or "'function-" in str(kind.__pydantic_core_schema__)


runs_own_code: Callable[[Any], bool] = _runs_own_code


def is_frozen(kind: Any, changed: Collection[str]) -> bool:
    if not record_types.is_model(kind):
        return bool(kind.__dataclass_params__.frozen)
    fields = (kind.model_fields[name] for name in changed if name in kind.model_fields)
    return bool(kind.model_config.get("frozen")) or any(field.frozen for field in fields)


class Original(NamedTuple):
    """A record that a program was sent with a mark, which its copies carry too."""

    record: Any
    #: The record as it was sent: its class's name and family, its fields, and any extra ones.
    payload: Tree

    def changed(self, payload: Tree, values: dict[str, Any]) -> list[str]:
        """The fields in which a returning copy differs."""
        before, after = self.payload[2], payload[2]
        return [
            name
            for name, tree in after.items()
            if dumps(tree) != dumps(before.get(name))
            and not _is_alike(getattr(self.record, name, _MISSING), values[name])
        ]


def built(kind: Any, values: dict[str, Any], extra: dict[str, Any]) -> Any:
    """A record that a program has made."""
    if not (dataclasses.is_dataclass(kind) and runs_own_code(kind)):
        return record_types.rebuild(kind, values, extra)
    fields = [field for field in dataclasses.fields(kind) if field.name in values]
    record = kind(**{field.name: values[field.name] for field in fields if field.init})  # type: ignore[operator]
    for field in fields:
        # A field that the class has left at its default holds what the program assigned.
        default = field.default if field.default_factory is _MISSING else field.default_factory
        if not field.init and _is_default(getattr(record, field.name, _MISSING), default):
            object.__setattr__(record, field.name, values[field.name])
    return record


def _is_default(value: Any, default: Any) -> bool:
    return _is_alike(default() if default in (list, dict, set) else default, value)


def updated(
    record: Any, values: dict[str, Any], changed: Collection[str], earlier: Earlier | None = None
) -> Any:
    """A copy of the record with these fields. `earlier` has what was changed in place within it."""
    kind, new = type(record), shallow_copy(record)
    record_types.assign(new, values)
    changed = [name for name in changed if name in record_types.field_names(kind)]
    if not changed:
        return new
    if record_types.is_model(kind) and not is_frozen(kind, changed):
        for name in changed:
            value = record_types.checked_field(kind, name, values[name])
            kind.__pydantic_validator__.validate_assignment(new, name, value)
            object.__setattr__(new, name, reuse(values[name], getattr(new, name), is_checked=True))
    elif record_types.is_model(kind) or (runs_own_code(kind) and _takes_only_fields(kind)):
        _derive(new, copy_of(record, {}, earlier), changed)
    return new


def _derive(new: Any, old: Any, changed: Collection[str]) -> None:
    """Build `new` by its class, and take each attribute that the class computes from the fields."""
    given = _constructor_fields(type(new))
    now, was = _attributes(new), _attributes(old)
    fresh = _attributes(_built_from(new))
    differing = [name for name in fresh if not _is_alike(now.get(name, _MISSING), fresh[name])]
    # An attribute follows from the fields only if building the old record anew would repeat it.
    # That leaves alone a hashed password, a creation time, or a status that was assigned later.
    repeated: dict[str, Any] = {}
    if {*differing} - {*changed}:
        with contextlib.suppress(Exception):
            repeated = _attributes(_built_from(old))
    for name in differing:
        follows = name in repeated and _is_alike(was.get(name, _MISSING), repeated[name])
        if name in given if name in changed else follows:
            object.__setattr__(new, name, reuse(now.get(name), fresh[name]))


def _built_from(record: Any) -> Any:
    # The class gets copies, because its code may change them in place.
    values = {
        name: copy_of(getattr(record, name), {}) for name in _constructor_fields(type(record))
    }
    return built(type(record), values, record_types.extra_fields(record))


def _constructor_fields(kind: Any) -> Collection[str]:
    if record_types.is_model(kind):
        return record_types.field_names(kind)
    return [field.name for field in dataclasses.fields(kind) if field.init]


def _takes_only_fields(kind: Any) -> bool:
    try:
        inspect.signature(kind).bind(**dict.fromkeys(_constructor_fields(kind)))
    except TypeError:
        return False
    return True


def _attributes(record: Any) -> dict[str, Any]:
    names = (name for name in record_types.field_names(type(record)) if hasattr(record, name))
    return {name: getattr(record, name) for name in names} | getattr(record, "__dict__", {})


def _is_alike(this: Any, that: Any) -> bool:
    return reuse(this, that) is this
