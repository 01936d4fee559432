"""Looks into the mutable objects that a value is made of, and changes or copies them."""

from __future__ import annotations

import contextlib
import copy
import datetime as dt
import enum
import functools
import types
from collections import UserList, deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, MappingView, Sequence
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from itertools import chain
from numbers import Rational
from operator import is_
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from . import data, pydantic_values, record_types
from .handle import Handle

ATOMS = frozenset({str, int, float, bool, types.NoneType})

#: A value of the kind `CONVERTED`, such as a view or an iterator, crosses as another type. One of
#: the kind `DATA`, a frame or an array, changes as a whole, with all that its cells hold.
LEAF, CONVERTED, TUPLE, FROZENSET = range(4)
SEQUENCE, MAPPING, SET, BYTES, NAMESPACE, RECORD, DATA = range(4, 11)
#: This kind and those after it can be changed in place.
MUTABLE = SEQUENCE

#: Objects by `id`, each with a shallow copy of what it once was.
Earlier = Mapping[int, tuple[Any, Any]]

_KINDS: dict[Any, int] = {
    enum.Enum: LEAF,
    tuple: TUPLE,
    frozenset: FROZENSET,
    list | deque: SEQUENCE,
    dict: MAPPING,
    set: SET,
    bytearray: BYTES,
    types.SimpleNamespace: NAMESPACE,
    MappingView | Mapping | Iterator | Handle | UserList: CONVERTED,
}
_EQUAL_BY_VALUE = (
    str,
    bytes,
    Rational,
    UUID,
    frozenset,
    IPv4Address,
    IPv4Network,
    IPv6Address,
    IPv6Network,
)
_EQUAL_BY_REPR = float | complex | Decimal | dt.date | dt.time | dt.timedelta | range | PurePath


@functools.lru_cache(maxsize=2000)
def _kind_of_class(kind: Any) -> int:
    if record_types.is_record(kind) and not issubclass(kind, tuple | enum.Enum):
        return RECORD
    if data.library_of(kind) and not issubclass(kind, tuple | list | dict):
        return DATA if data.is_mutable(kind) else CONVERTED if data.is_lazy(kind) else LEAF
    is_row = issubclass(kind, Sequence) and hasattr(kind, "_fields")
    found = (number for bases, number in _KINDS.items() if issubclass(kind, bases))
    return next(found, CONVERTED if is_row else LEAF)


kind_of: Callable[[Any], int] = _kind_of_class


class _Data:
    """The one item in the `contents` of a frame or an array. It wraps that value as a leaf."""

    def __init__(self, value: Any) -> None:
        self.value = value


def contents(value: Any) -> list[Any]:
    """What the value holds directly. A mapping or a record gives its names, then their values."""
    if type(value) is dict:
        return [*value, *value.values()]
    if type(value) is list:
        return value.copy()
    kind = kind_of(type(value))
    if kind in (MAPPING, NAMESPACE, RECORD):
        named = value if kind == MAPPING else vars(value) if kind == NAMESPACE else _fields(value)
        return [*named, *named.values()]
    if kind == BYTES:
        return [bytes(value)]
    if kind == DATA:
        return [_Data(value)]
    return [*value] if kind >= TUPLE else []


def lasting_contents(value: Any) -> list[Any]:
    """As `contents`, but they stay as they are when a frame or an array changes."""
    return contents(shallow_copy(value) if kind_of(type(value)) == DATA else value)


def all_contents(
    values: Iterable[Any], of: Callable[[Any], list[Any]] = contents
) -> list[list[Any]]:
    """The `contents` of each value, without a call for each row of a table."""
    return [[*each, *each.values()] if type(each) is dict else of(each) for each in values]


def _fields(record: Any) -> dict[str, Any]:
    named = {name: getattr(record, name, None) for name in record_types.field_names(type(record))}
    return named | record_types.extra_fields(record)


def set_contents(value: Any, parts: list[Any]) -> None:
    kind, half = kind_of(type(value)), len(parts) // 2
    if kind == BYTES:
        value[:] = parts[0]
    elif kind == DATA:
        data.module_of(value).overwrite(value, shallow_copy(parts[0].value))
    elif isinstance(value, list):
        value[:] = parts
    elif kind == RECORD:
        record_types.assign(value, dict(zip(parts[:half], parts[half:], strict=True)))
    elif kind in (SEQUENCE, SET):
        value.clear()
        (value.update if kind == SET else value.extend)(parts)
    else:
        named = value if kind == MAPPING else vars(value)
        named.clear()
        for key, item in zip(parts[:half], parts[half:], strict=True):
            named[key] = item


def fill(target: Any, source: Any) -> None:
    """Make `target` hold what `source` holds. For a record, that includes hidden attributes."""
    if type(target) is dict:
        target.clear()
        target.update(source)
    elif kind_of(type(target)) == RECORD:
        _fill_record(target, source)
    else:
        set_contents(target, contents(source))


def _fill_record(target: Any, source: Any) -> None:
    if hasattr(target, "__dict__"):
        vars(target).update(vars(source))
        for name in vars(target).keys() - vars(source).keys():
            del vars(target)[name]
    for slot in _slots(type(target)):  # type: ignore[arg-type]
        with contextlib.suppress(AttributeError):
            held = slot.__get__(source)
            slot.__set__(target, copy.copy(held) if "pydantic" in slot.__name__ else held)


@functools.lru_cache(maxsize=2000)
def _slots(kind: type) -> list[Any]:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return [member for member in members if isinstance(member, types.MemberDescriptorType)]


def shallow_copy(value: Any) -> Any:
    if type(value) in (dict, list):
        return value.copy()
    if kind_of(type(value)) == DATA:
        return data.module_of(value).copy(value, functools.partial(copy_of, memo={}))
    if kind_of(type(value)) != RECORD:
        return copy.copy(value)
    record = object.__new__(type(value))
    fill(record, value)
    return record


def with_contents(value: Any, parts: list[Any]) -> Any:
    if kind_of(type(value)) < MUTABLE:
        return getattr(value, "_make", type(value))(parts)
    made = shallow_copy(value)
    set_contents(made, parts)
    return made


def holds_the_same(these: list[Any], those: list[Any]) -> bool:
    """Whether two `contents` have the very same mutable objects, and equal other values."""
    return len(these) == len(those) and (
        all(map(is_, these, those)) or all(map(is_same, these, those))
    )


def have_the_very_same(these: list[dict[Any, Any]], those: list[dict[Any, Any]]) -> bool:
    """Whether each dict holds the very keys and values of its counterpart, in the same order."""
    ours, theirs = (
        chain.from_iterable(chain(rows, map(dict.values, rows))) for rows in (these, those)
    )
    return [*map(len, these)] == [*map(len, those)] and all(map(is_, ours, theirs))


def differing(these: list[list[Any]], those: list[list[Any]]) -> list[int]:
    """The indexes at which two lists of `contents` do not hold the same."""
    have_same_sizes = [*map(len, these)] == [*map(len, those)]
    if have_same_sizes and all(map(is_, chain.from_iterable(these), chain.from_iterable(those))):
        return []
    return [i for i, is_kept in enumerate(map(holds_the_same, these, those)) if not is_kept]


def is_same(this: Any, that: Any) -> bool:
    """As `is`, but equal immutable values count too. 1, 1.0 and True all differ."""
    if this is that or type(this) is not type(that):
        return this is that
    if type(this) is _Data:
        return _is_same_part(this.value, that.value)
    if data.library_of(type(this)) and kind_of(type(this)) == LEAF:
        return _is_same_part(this, that)
    if isinstance(this, _EQUAL_BY_VALUE) or pydantic_values.name_of(this):
        return bool(this == that)
    if isinstance(this, tuple):
        return holds_the_same([*this], [*that])
    return isinstance(this, _EQUAL_BY_REPR) and repr(this) == repr(that)


def _is_same_part(this: Any, that: Any) -> bool:
    """Whether two values of a library, or two of their parts, would cross as the same."""
    if this is that:
        return True
    if type(this) is list and type(that) is list:
        if len(this) != len(that) or all(map(is_, this, that)):
            return len(this) == len(that)
        return all(map(_is_same_part, this, that))
    library = data.library_of(type(this))
    if not library or library != data.library_of(type(that)):
        return this == that if isinstance(this, dt.tzinfo) else reuse(this, that) is this
    module = data.module(library)
    if hasattr(module, "is_same") and (verdict := module.is_same(this, that)) is not None:
        return bool(verdict)
    try:
        return _is_same_part([*module.take_apart(this)], [*module.take_apart(that)])
    except ValueError:
        return False


class Survey(NamedTuple):
    """The mutable objects in some values."""

    #: By `id`, in an order that the values' copies have too, if `is_plain`.
    objects: dict[int, Any]
    #: Whether no object occurs twice, or in a set.
    is_plain: bool
    #: Whether some part would cross as another type.
    has_converted: bool


def survey(values: Iterable[Any], earlier: Earlier | None = None) -> Survey:
    """With `earlier`, the values are taken as they were then."""
    found: dict[int, Any] = {}
    is_plain, has_converted = True, False
    while level := [value for value in values if type(value) not in ATOMS]:
        if len(level) > 8 and (parts := _add_at_once(level, found, earlier or {})) is not None:
            values = parts
            continue
        values = below = list[Any]()
        for value in level:
            kind = kind_of(type(value))
            if kind >= MUTABLE:
                if (key := id(value)) in found:
                    is_plain = False
                    continue
                found[key] = value
                if earlier and key in earlier:
                    value = earlier[key][1]
            if kind == DATA:
                continue
            parts = value if kind in (SEQUENCE, TUPLE) else contents(value)
            if kind == CONVERTED:
                has_converted = True
            elif not ATOMS.issuperset(map(type, parts)):
                below += parts
                if kind in (SET, FROZENSET) and _has_record(parts):
                    is_plain = False
    return Survey(found, is_plain, has_converted)


def _add_at_once(level: list[Any], found: dict[int, Any], earlier: Earlier) -> Any:
    """One step of `survey` for a table's rows, at the speed of C. None for any other values."""
    kinds = {*map(type, level)}
    if kinds != {list} and not (
        kinds == {dict} and ATOMS.issuperset(map(type, chain.from_iterable(level)))
    ):
        return None
    rows = dict(zip(map(id, level), level, strict=True))
    if len(rows) < len(level) or not found.keys().isdisjoint(rows.keys()):
        return None
    if not earlier.keys().isdisjoint(rows.keys()):
        return None
    found |= rows
    parts = [*chain.from_iterable(level if kinds == {list} else map(dict.values, level))]
    return () if ATOMS.issuperset(map(type, parts)) else parts


def _has_record(members: Iterable[Any]) -> bool:
    return any(kind_of(type(m)) == RECORD or _has_record(contents(m)) for m in members)


def copy_of(
    value: Any,
    memo: dict[int, Any],
    earlier: Earlier | None = None,
    but: Container[int] = (),
    convert: Callable[[Any], Any] | None = None,
) -> Any:
    """A copy of every mutable object in the value, `but` some. All other parts are shared."""
    kind, key = kind_of(type(value)), id(value)
    if kind < TUPLE or key in but:
        return convert(value) if convert and kind == CONVERTED else value
    if key not in memo:
        source = earlier[key][1] if earlier and key in earlier else value
        made = memo[key] = shallow_copy(source) if kind >= MUTABLE else value
        parts = contents(source)
        if kind != DATA and not ATOMS.issuperset(map(type, parts)):
            # Copies of a set's members or a mapping's keys might no longer be found in it.
            start = {MAPPING: len(parts) // 2, SET: len(parts), FROZENSET: len(parts)}.get(kind, 0)
            parts[start:] = [copy_of(part, memo, earlier, but, convert) for part in parts[start:]]
            if kind >= MUTABLE:
                set_contents(made, parts)
            else:
                memo[key] = with_contents(value, parts)
    return memo[key]


def reuse(
    original: Any,
    made: Any,
    on_difference: Callable[[Any, Any], Any] | None = None,
    is_checked: bool = False,
) -> Any:
    """`made`, which is derived from `original`, with the original's own parts where they are equal.

    `on_difference` is given each other pair of mutable objects, and says which one to use.
    `is_checked` means that pydantic made it, which runs a dataclass's `__post_init__` once more.
    """
    if original is made:
        return made
    kind, is_same_type = kind_of(type(made)), type(original) is type(made)
    if kind < TUPLE:
        return original if is_same(original, made) else made
    if DATA in (kind, kind_of(type(original))):
        if is_same_type and _is_same_part(original, made):
            return original
        return on_difference(original, made) if on_difference and kind >= MUTABLE else made
    old: list[Any] = [*original] if isinstance(original, MappingView) else contents(original)  # type: ignore[misc]
    new = contents(made)
    if is_same_type and kind in (SET, FROZENSET):
        if original == made and {*map(type, old)} == {*map(type, new)}:
            return original
    elif len(old) == len(new):
        if is_same_type and all(map(is_, old, new)):
            return original
        ran_twice = is_checked and is_same_type and hasattr(made, "__post_init__")
        parts = [
            was
            if ran_twice and _differs_only_in_value(was, now)
            else reuse(was, now, on_difference, is_checked)
            for was, now in zip(old, new, strict=True)
        ]
        if is_same_type and all(map(is_, old, parts)):
            return original
        if not all(map(is_, new, parts)):
            made = with_contents(made, parts)
    return on_difference(original, made) if on_difference and kind >= MUTABLE else made


def _differs_only_in_value(was: Any, now: Any) -> bool:
    old, new = contents(was), contents(now)
    return type(was) is type(now) and all(map(_differs_only_in_value, old, new))


def substitute(
    value: Any, memo: dict[int, Any], before_change: Callable[[Any], None], spare: Container[int]
) -> Any:
    """The value with the replacements in `memo`. Holders are changed, or copied if in `spare`."""
    kind, key = kind_of(type(value)), id(value)
    if kind < TUPLE:
        return value
    if key not in memo:
        memo[key] = value
        old = contents(value)
        new = [substitute(part, memo, before_change, spare) for part in old]
        if not all(map(is_, old, new)):
            if kind < MUTABLE or key in spare:
                memo[key] = with_contents(value, new)
            else:
                before_change(value)
                set_contents(value, new)
    return memo[key]
