"""The simpler form in which each type of the standard library travels, and the way back."""

from __future__ import annotations

import base64
import contextlib
import copy
import datetime as dt
import functools
import ipaddress
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, NoReturn
from uuid import UUID
from zoneinfo import ZoneInfo

from ...pickling import restore
from . import zones
from .compact_json import as_base64

# Short trees must not be able to demand long work from the host.
_RANGE_LIMIT = 10_000_000
_FRACTION_BITS = 200_000


class WireError(ValueError):
    """A value cannot cross the sandbox, or a tree is not one that `pack` makes."""


class Parts(list[Any]):
    """A list that is only the form in which another value travels."""


def _pairs(mapping: Any) -> list[list[Any]]:
    return Parts(map(Parts, mapping.items()))


def _members(members: Any) -> list[Any]:
    # The order is fixed, so that equal sets make equal trees in every process.
    with contextlib.suppress(TypeError, ArithmeticError, NotImplementedError):
        return Parts(sorted(members))
    # A very long integer has no `repr`, and neither have some stand-ins.
    with contextlib.suppress(ValueError, NotImplementedError):
        return Parts(sorted(members, key=repr))
    return Parts(members)


def _from_buffer(payload: str | bytes) -> bytes:
    return payload if isinstance(payload, bytes) else base64.b64decode(payload)


def in_zone(convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except ValueError as error:
        raise WireError(str(error)) from None


def _clock(value: dt.datetime | dt.time) -> list[Any]:
    if value.tzinfo is not None:
        value = in_zone(zones.in_standard_zone, value)
    base: Any = dt.datetime if isinstance(value, dt.datetime) else dt.time
    return Parts([base.isoformat(value.replace(tzinfo=None)), value.tzinfo, value.fold])


def _from_clock(kind: Any) -> Callable[[Any], Any]:
    return lambda parts: kind.fromisoformat(parts[0]).replace(tzinfo=parts[1], fold=parts[2])


def _range(parts: list[int]) -> range:
    if len(numbers := range(*parts)) > _RANGE_LIMIT:
        raise WireError(f"a range may hold at most {_RANGE_LIMIT:,} numbers")
    return numbers


def _fraction(parts: list[int]) -> Fraction:
    if max(part.bit_length() for part in parts) > _FRACTION_BITS:
        raise WireError(f"a fraction's terms may have at most {_FRACTION_BITS:,} bits")
    return Fraction(*parts)


#: The factories of a defaultdict that cross by their name.
FACTORIES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (list, dict, set, tuple, bool, int, float, str, Decimal, Counter, deque)
}


class LostFactory:
    """Takes the place of a defaultdict's factory that cannot cross, and raises if it is needed."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self) -> NoReturn:
        raise NotImplementedError(
            f"This defaultdict's factory, `{self.__name__}`, does not cross the sandbox. Give the "
            "missing key a value, or use a factory such as `list` or `lambda: 0`."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, ("stand-in", ["factory", self.__name__])


def _factory(function: Any) -> Any:
    """A defaultdict's factory by name, or as `[value]` if it is a lambda of constants."""

    def is_constant(code: CodeType) -> bool:
        inner = (each for each in code.co_consts if isinstance(each, CodeType))
        return {*code.co_names} <= {*FACTORIES, "defaultdict"} and all(map(is_constant, inner))

    if function is None:
        return None
    if type(function) is functools.partial and function.func is copy.deepcopy:
        return Parts([function()])
    if (
        type(function) is FunctionType
        and not (function.__closure__ or function.__code__.co_argcount)
        and is_constant(function.__code__)
    ):
        return Parts([function()])
    name = getattr(function, "__name__", type(function).__name__)
    return name if FACTORIES.get(name, function) is function else f"<{name}>"


def _defaultdict(parts: list[Any]) -> Any:
    factory, pairs = parts
    if type(factory) is list:
        return defaultdict(functools.partial(copy.deepcopy, factory[0]), pairs)
    if factory is None:
        return defaultdict(None, pairs)
    return defaultdict(FACTORIES.get(factory) or LostFactory(str(factory)), pairs)


# For each tag: its type, a function that gives a simpler form, and one that reverses it.
FORMS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, Parts, tuple),
    "set": (set, _members, set),
    "frozenset": (frozenset, _members, frozenset),
    "dict": (dict, _pairs, dict),
    "ordereddict": (OrderedDict, _pairs, OrderedDict),
    "counter": (Counter, _pairs, lambda pairs: Counter(dict(pairs))),
    "defaultdict": (
        defaultdict,
        lambda value: Parts([_factory(value.default_factory), _pairs(value)]),
        _defaultdict,
    ),
    "deque": (
        deque,
        lambda value: Parts([Parts(value), value.maxlen]),
        lambda parts: deque(*parts),
    ),
    "namespace": (
        SimpleNamespace,
        lambda value: {**vars(value)},
        lambda fields: SimpleNamespace(**fields),
    ),
    "bytes": (bytes, as_base64, _from_buffer),
    "bytearray": (bytearray, as_base64, lambda payload: bytearray(_from_buffer(payload))),
    "range": (range, lambda value: Parts([value.start, value.stop, value.step]), _range),
    "complex": (
        complex,
        lambda value: Parts([value.real, value.imag]),
        lambda parts: complex(*parts),
    ),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, lambda value: Parts([value.numerator, value.denominator]), _fraction),
    "uuid": (UUID, str, UUID),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "datetime": (dt.datetime, _clock, _from_clock(dt.datetime)),
    "time": (dt.time, _clock, _from_clock(dt.time)),
    "timedelta": (
        dt.timedelta,
        lambda value: Parts([value.days, value.seconds, value.microseconds]),
        lambda parts: dt.timedelta(*parts),
    ),
    "timezone": (
        dt.timezone,
        lambda zone: Parts(zone.__getinitargs__()),
        lambda p: dt.timezone(*p),
    ),
    "zoneinfo": (ZoneInfo, lambda zone: in_zone(zones.standard, zone).key, ZoneInfo),
}
FORMS |= {
    name.lower(): (kind, str, kind)
    for name, kind in vars(ipaddress).items()
    if name.startswith("IPv")
}
TAGS = {kind: tag for tag, (kind, _, _) in FORMS.items()}
