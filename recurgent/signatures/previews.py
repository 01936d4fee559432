"""Short views of values, for prompts, messages and the log. None costs more for a larger value."""

from __future__ import annotations

import dataclasses
import datetime as dt
import enum
import functools
import itertools
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, AnyStr, Literal

from ..sandbox.shared import data
from ..storage import secret_names
from ..storage.redaction import MASK, Redactor
from .secret_values import COLLECTIONS, fields

TEXT_LIMIT = 2000
#: A dict with more keys is a table of data, and not one row.
ROW_WIDTH = 30
_SEARCHED = 2 * TEXT_LIMIT
_WITHOUT_ENTRIES = frozenset({str, int, float, bool, type(None), list, tuple})
_ITEM_LIMIT = 20
_TOTAL_LIMIT = 8000
_DEPTH_LIMIT = 6
_EXACT_INTEGERS = 10**100
_HUGE = "<an integer of"

#: A part is left out, a secret is replaced, or JSON lacks a type and has its items or its `repr`.
Loss = Literal["cut", "masked", "types"]


class _Previews(reprlib.Repr):
    """A bounded `repr` of one value, which also knows records, enums and secrets."""

    def __init__(self, redact: Redactor, items: int | None) -> None:
        super().__init__()
        self._items = items
        self.maxlevel, self.maxstring, self.maxother, self.maxdict = 4, 120, 120, 8
        self._redact = redact
        #: The names of the items of the collection that reprlib is going through.
        self._names: Iterator[str] = itertools.repeat("")

    def repr1(self, value: Any, level: int) -> str:
        return self.named(value, next(self._names), level)

    def named(self, value: Any, name: str, level: int) -> str:
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        if data.library_of(type(value)):
            if (columns := data.columns(value)) is not None:
                return self._data(value, columns, name, level)
            if self._redact.hides(data.plain(value), name):
                return repr(MASK)
        if self._redact.hides(value, name):
            return repr(MASK)
        if (entries := _entries(value)) is not None:
            return self._entries(value, entries, name, level)
        if self._items and isinstance(value, COLLECTIONS):
            count = self._items if len(value) <= self._items else 1
            self.maxlist = self.maxtuple = self.maxset = self.maxfrozenset = self.maxdeque = count
        outer, self._names = self._names, iter(secret_names.of_items(value, name))
        shown = super().repr1(value, level)
        self._names = outer
        return shown

    def _entries(self, value: Any, entries: Mapping[Any, Any], name: str, level: int) -> str:
        # Unlike reprlib's own, this keeps the order and does not sort a million keys.
        is_mapping, outer = entries is value, secret_names.of_mapping(entries, name)
        width = (ROW_WIDTH if len(entries) <= ROW_WIDTH else 1) if self._items else self.maxdict
        count = 0 if level <= 0 else width if is_mapping else None
        pairs = [
            (f"{self.named(key, '', level - 1)}: " if is_mapping else f"{key}=")
            + self.named(item, secret_names.of_entry(key, outer), level - 1)
            for key, item in itertools.islice(entries.items(), count)
        ]
        shown = ", ".join(pairs + ["..."] * (len(entries) > len(pairs)))
        shown = f"{{{shown}}}" if is_mapping else shown or "..."
        return shown if type(value) is dict else f"{type(value).__name__}({shown})"

    def _data(self, value: Any, columns: list[data.Column], name: str, level: int) -> str:
        """The library's own `repr` would show secrets, and leave out dtypes."""
        shape = value.shape if hasattr(value, "shape") else (len(value),)
        details = f"shape={shape}"
        if not data.is_frame(value):
            details += f", dtype={cut(self._redact(columns[0].dtype), 80)}"
            if (label := columns[0].label) not in (None, ""):
                details += f", name={self.named(label, '', 1)}"
                name = max(name, str(label), key=secret_names.level)
        if (index := data.index_of(value)) and secret_names.level(index.label):
            return f"{data.title(type(value))}({details}, ...)"
        is_sampled = self._items and shape and shape[0] > self._items
        cells = data.plain(value, 1 if is_sampled else self._items or self.maxdict + 1)
        shown = self.named(cells, name, level - 1) + ", ..." * bool(is_sampled)
        return f"{data.title(type(value))}({details}, {shown})"

    def repr_int(self, number: int, level: int) -> str:
        if abs(number) < _EXACT_INTEGERS:
            return repr(number)
        return f"{_HUGE} {number.bit_length():,} bits>"

    def repr_str(self, text: str, level: int) -> str:
        return super().repr_str(self._redact(_ends(text, "...")), level)

    def repr_instance(self, value: Any, level: int) -> str:
        if isinstance(value, bytes | bytearray):
            value = self._redact.data(_ends(bytes(value), b"..."))
        elif isinstance(value, COLLECTIONS):
            return f"{type(value).__name__}({self.repr_list(value, level)})"  # type: ignore[arg-type]
        else:
            try:
                value = _Text(self._redact(_ends(repr(value), "...")))
            except Exception:
                return f"<{type(value).__name__}>"
        return super().repr_instance(value, level)


class _Text(str):
    """Text that is its own `repr`."""

    __repr__ = str.__str__


def _ends(text: AnyStr, gap: AnyStr) -> AnyStr:
    """As much of a long text as must be searched, so that a secret is masked before it is cut."""
    return text if len(text) <= 2 * _SEARCHED else text[:_SEARCHED] + gap + text[-_SEARCHED:]


def preview(
    value: Any,
    limit: int = 300,
    *,
    name: str = "",
    redact: Redactor | None = None,
    items: int | None = None,
) -> str:
    """A short `repr` without secrets. `name` is what the value is called where it comes from.

    With `items`, a collection of up to so many is shown whole, and a larger one by its first.
    """
    previews = _Previews(redact or Redactor(), items)
    return cut(previews.named(value, name, previews.maxlevel), limit)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def type_name(value: Any) -> str:
    """The value's type as an annotation would put it, going by the first items."""
    name = data.title(type(value))
    if value is None or type(value) not in (list, set, dict) or not value:
        return "None" if value is None else name

    def union(items: Any) -> str:
        names = {data.title(type(item)): None for item in itertools.islice(items, 10)}
        return " | ".join(names).replace("NoneType", "None")

    inner = f"{union(value)}, {union(value.values())}" if name == "dict" else union(value)
    return f"{name}[{inner}]"


def brief(value: Any, redact: Redactor, name: str = "", losses: set[Loss] | None = None) -> Any:
    """Strict JSON data that stands for `value`, with secrets masked and then long parts cut.

    Each way in which it falls short of the value is added to `losses`.
    """
    kind = type(value)
    if value is None or kind is bool or (kind is float and abs(value) < _EXACT_INTEGERS):
        return value
    if not secret_names.level(name):
        if kind is int and abs(value) < _EXACT_INTEGERS and not redact.known.values:
            return value
        if kind is str and len(value) <= TEXT_LIMIT:
            if (shown := redact(value)) != value and losses is not None:
                losses.add("masked")
            return shown
    return _Abridger(redact, set() if losses is None else losses).shorten(value, name, _DEPTH_LIMIT)


class _Abridger:
    """Shortens one value into JSON data, with a limit on the total size."""

    def __init__(self, redact: Redactor, losses: set[Loss]) -> None:
        self._redact, self._room, self._losses = redact, _TOTAL_LIMIT, losses

    def shorten(self, value: Any, name: str, depth: int) -> Any:
        kind = type(value)
        self._room -= 8
        if kind not in _WITHOUT_ENTRIES and data.library_of(kind):
            is_scalar = data.columns(value) is None
            self._losses.add("types" if is_scalar else "cut")
            if is_scalar and type(item := data.plain(value)) in (str, int, float, bool):
                value, kind = item, type(item)
        if value is None or kind is bool or (kind is float and math.isfinite(value)):
            return value
        if kind is not dict and kind is not list and self._redact.hides(value, name):
            self._losses.add("masked")
            return MASK
        if kind is int and abs(value) < _EXACT_INTEGERS:
            return value
        if kind is str:
            return self._text(value)
        if kind is not dict and kind is not list:
            self._losses.add("types")
        if depth and (entries := _entries(value)) is not None:
            outer, shown = secret_names.of_mapping(entries, name), {}
            for key, item in self._head(entries.items()):
                own = secret_names.of_entry(key, outer)
                shown[self._key(key)] = self.shorten(item, own, depth - 1)
            if len(entries) > len(shown):
                self._losses.add("cut")
                shown["..."] = f"{len(entries):,} items"
            return shown
        if depth and isinstance(value, COLLECTIONS):
            named = zip(self._head(value), secret_names.of_items(value, name), strict=False)
            items = [self.shorten(item, own, depth - 1) for item, own in named]
            if len(value) > len(items):
                self._losses.add("cut")
                items.append(f"... ({len(value):,} items)")
            return items
        return self._preview(value, name)

    def _head(self, items: Any) -> Any:
        return itertools.takewhile(lambda _: self._room > 0, itertools.islice(items, _ITEM_LIMIT))

    def _key(self, key: Any) -> str:
        return self._text(key) if type(key) is str else self._preview(key, "")

    def _preview(self, value: Any, name: str) -> str:
        shown = preview(value, name=name, redact=self._redact)
        self._losses.add("masked" if MASK in shown else "types")
        # The `repr` of a time can be too long for a preview, though the time itself is small.
        if ("..." in shown or _HUGE in shown) and not isinstance(value, dt.datetime | dt.time):
            self._losses.add("cut")
        return self._text(shown)

    def _text(self, text: str) -> str:
        # The text is masked before it is cut, or half of a key would survive.
        searched = text if len(text) <= _SEARCHED else f"{text[:_SEARCHED]}..."
        shown = self._redact(searched)[:TEXT_LIMIT]
        self._room -= len(shown)
        if len(text) > TEXT_LIMIT:
            self._losses.add("cut")
            return f"{shown}... ({len(text):,} characters)"
        if shown != text:
            self._losses.add("masked")
        return shown


def _entries(value: Any) -> Mapping[Any, Any] | None:
    """A mapping's entries, or the fields that a record's own `repr` would show."""
    if type(value) in _WITHOUT_ENTRIES or (entries := fields(value)) is None:
        return None
    if not dataclasses.is_dataclass(value):
        return entries
    return {field.name: entries[field.name] for field in dataclasses.fields(value) if field.repr}


def call_text(
    method: str,
    args: Any,
    kwargs: Mapping[str, Any],
    *,
    names: Sequence[str] = (),
    redact: Redactor | None = None,
    show: Callable[..., str] | None = None,
) -> str:
    """The call as short source without secrets. `names` are those of the positional arguments."""
    show = show or functools.partial(preview, redact=redact or Redactor())
    named = secret_names.of_argument
    shown = [
        show(value, name=named(method, names[at] if at < len(names) else "", at))
        for at, value in enumerate(args)
    ]
    for key, value in kwargs.items():
        shown.append(f"{key}={show(value, name=named(method, key))}")
    return cut(f"{method}({', '.join(shown)})", 1000)
