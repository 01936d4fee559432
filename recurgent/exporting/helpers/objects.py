"""Looks into the objects that a state, an argument or a result is made of."""

import dataclasses
import operator
import pickle
from collections import deque
from copy import copy as _shallow_copy
from types import SimpleNamespace
from typing import Any


def _named_parts(value: Any) -> Any:
    """A dict, a record or an agent as a mapping. None for any other value."""
    kind = type(value)
    if isinstance(value, dict):
        return value
    if hasattr(kind, "runtime_context"):
        return value.runtime_context
    if hasattr(kind, "__pydantic_fields__") or kind is SimpleNamespace:
        return getattr(value, "__dict__", None)
    if not dataclasses.is_dataclass(kind):
        return None
    if hasattr(value, "__dict__"):
        return vars(value)
    return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}


def _is_data(value: Any) -> bool:
    """Whether it is a frame or an array that can change. Its one part is its pickle."""
    is_ours = type(value).__module__.partition(".")[0] in ("numpy", "pandas", "polars")
    return is_ours and type(value).__name__ in ("ndarray", "DataFrame", "Series")


def _parts_of(value: Any) -> list[Any]:
    """What the value holds directly. A mapping gives its keys, and then their values."""
    if isinstance(value, str | int | float | None):
        return []
    if isinstance(value, list | tuple | set | frozenset | deque | bytearray):
        return [*value]
    if _is_data(value):
        return [pickle.dumps(value)]
    named = _named_parts(value) or {}
    return [*named, *named.values()]


def _are_same(these: list[Any], those: list[Any]) -> bool:
    if len(these) == 1 and type(these[0]) is bytes and [*map(type, those)] == [bytes]:
        return these == those
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _put_parts(value: Any, parts: list[Any]) -> Any:
    """The value with these parts: changed in place, or made anew if it is immutable."""
    if isinstance(value, tuple | frozenset):
        return getattr(value, "_make", type(value))(parts)
    if isinstance(value, list | set | deque | bytearray):
        value.clear()
        (value.update if isinstance(value, set) else value.extend)(parts)
        return value
    if _is_data(value):
        source = pickle.loads(parts[0])
        if hasattr(value, "__dict__"):
            vars(value).update(vars(source))
        else:
            value[...] = source
        return value
    named, half = _named_parts(value), len(parts) // 2
    named.clear()
    for key, part in zip(parts[:half], parts[half:], strict=True):
        named[key] = part
        if dataclasses.is_dataclass(type(value)):  # It may keep its fields in slots.
            object.__setattr__(value, key, part)
    return value


def _with_parts(value: Any, parts: list[Any]) -> Any:
    return _put_parts(_shallow_copy(value), parts)


def _snapshot(*values: Any) -> dict[int, tuple[Any, list[Any]]]:
    """Each object within the values by its `id`, with the parts that it has now."""
    found, waiting = {}, [*values]
    for value in waiting:
        if not isinstance(value, str | int | float | None) and id(value) not in found:
            found[id(value)] = value, (parts := _parts_of(value))
            waiting += parts
    return found


def _changed_since(snapshot: dict[int, Any]) -> dict[int, Any]:
    return {key: was for key, was in snapshot.items() if not _are_same(_parts_of(was[0]), was[1])}
