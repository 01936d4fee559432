"""Short views of values, for prompts, messages and the log. None costs more for a larger value."""

from __future__ import annotations

import dataclasses
import enum
import itertools
import math
import reprlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from ..sandbox.shared import classes

TEXT_LIMIT = 2000
_ITEM_LIMIT = 20
_TOTAL_LIMIT = 8000
_DEPTH_LIMIT = 6
_EXACT_INTEGERS = 10**100


class _Previews(reprlib.Repr):
    """A bounded `repr` that also knows records and enums."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother, self.maxdict = 4, 120, 120, 8

    def repr_dict(self, mapping: Any, level: int) -> str:
        # Unlike reprlib's own, this keeps the order and does not sort a million keys.
        head = itertools.islice(mapping.items(), self.maxdict if level > 0 else 0)
        pairs = [f"{self.repr1(k, level - 1)}: {self.repr1(v, level - 1)}" for k, v in head]
        return "{" + ", ".join(pairs + ["..."] * (len(mapping) > len(pairs))) + "}"

    def repr_int(self, number: int, level: int) -> str:
        if abs(number) < _EXACT_INTEGERS:
            return repr(number)
        return f"<an integer of {number.bit_length():,} bits>"

    def repr_instance(self, value: Any, level: int) -> str:
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        if not classes.is_record(type(value)):
            return super().repr_instance(value, level)
        fields = _fields(value).items() if level > 0 else ()
        shown = ", ".join(f"{name}={self.repr1(item, level - 1)}" for name, item in fields)
        return f"{type(value).__name__}({shown or '...'})"


_previews = _Previews()


def preview(value: Any, limit: int = 300) -> str:
    return cut(_previews.repr(value), limit)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def type_name(value: Any) -> str:
    """The value's type as an annotation would put it, going by the first items."""
    name = type(value).__name__
    if value is None or type(value) not in (list, set, dict) or not value:
        return "None" if value is None else name

    def union(items: Any) -> str:
        names = {type(item).__name__: None for item in itertools.islice(items, 10)}
        return " | ".join(names).replace("NoneType", "None")

    inner = f"{union(value)}, {union(value.values())}" if name == "dict" else union(value)
    return f"{name}[{inner}]"


def brief(value: Any, redact: Callable[[str], str]) -> Any:
    """Strict JSON data that stands for `value`, with long parts cut and keys masked."""
    kind = type(value)
    if value is None or kind is bool or (kind in (int, float) and abs(value) < _EXACT_INTEGERS):
        return value
    return _Abridger(redact).shorten(value, _DEPTH_LIMIT)


class _Abridger:
    """Shortens one value into JSON data, with a limit on the total size."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact, self._room = redact, _TOTAL_LIMIT

    def shorten(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._room -= 8
        if value is None or kind is bool or (kind is int and abs(value) < _EXACT_INTEGERS):
            return value
        if kind is float and math.isfinite(value):
            return value
        if kind is str:
            return self._text(value)
        if classes.is_record(kind):
            value = _fields(value)
        if depth and isinstance(value, Mapping):
            pairs = self._head(value.items())
            shown = {self._key(key): self.shorten(item, depth - 1) for key, item in pairs}
            return shown | ({"...": f"{len(value):,} items"} if len(value) > len(shown) else {})
        if depth and isinstance(value, list | tuple | set | frozenset | deque):
            items = [self.shorten(item, depth - 1) for item in self._head(value)]
            return items + [f"... ({len(value):,} items)"] * (len(value) > len(items))
        return self._text(preview(value))

    def _head(self, items: Any) -> Any:
        return itertools.takewhile(lambda _: self._room > 0, itertools.islice(items, _ITEM_LIMIT))

    def _key(self, key: Any) -> str:
        return self._text(key if type(key) is str else preview(key))

    def _text(self, text: str) -> str:
        # The text is masked before it is cut, or half of a key would survive.
        shown = self._redact(text[: 2 * TEXT_LIMIT])[:TEXT_LIMIT]
        self._room -= len(shown)
        return f"{shown}... ({len(text):,} characters)" if len(text) > TEXT_LIMIT else shown


def _fields(record: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(record):
        names = [field.name for field in dataclasses.fields(record) if field.repr]
    else:
        names = list(getattr(record, "_fields", None) or type(record).__pydantic_fields__)
    return {name: getattr(record, name, None) for name in names}


def call_text(method: str, args: Any, kwargs: Mapping[str, Any]) -> str:
    shown = [*map(preview, args), *(f"{name}={preview(value)}" for name, value in kwargs.items())]
    return cut(f"{method}({', '.join(shown)})", 1000)
