"""The standard names that the text of a value may use, and what each of them makes."""

from __future__ import annotations

import contextlib
import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from ..sandbox.shared.wire import Codec, tagged

_NAMES = {
    "builtins": "set frozenset dict list tuple bool int float str bytearray range complex",
    "collections": "OrderedDict Counter defaultdict deque",
    "datetime": "date datetime time timedelta timezone UTC",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "math": "nan inf",
    "pathlib": "Path PosixPath WindowsPath PurePath PurePosixPath PureWindowsPath",
    "recurgent": "wire",
    "types": "SimpleNamespace namespace",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
}
#: The standard names that a value may use, each with the module that may be written before it.
MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

_codec = Codec()
_UTC = _codec.pack(dt.UTC)
#: The trees of the standard names that are values.
CONSTANTS = {"nan": math.nan, "inf": math.inf, "UTC": _UTC, "timezone.utc": _UTC}


def _fraction(numerator: Any, denominator: Any = None) -> Fraction:
    if isinstance(numerator, str) and ("e" in numerator.lower() or len(numerator) > 1000):
        raise ValueError("write it as Fraction(numerator, denominator)")
    if isinstance(numerator, str | float):
        return Fraction(numerator, denominator)  # type: ignore[call-overload,no-any-return]
    terms = [numerator, 1 if denominator is None else denominator]
    return _codec.unpack(tagged("fraction", terms))  # type: ignore[no-any-return]


def _decimal(value: Any = "0") -> Decimal:
    # A long integer takes quadratic time to convert, and `str` refuses it.
    with contextlib.suppress(ArithmeticError):
        return Decimal(str(value))
    raise ValueError("it is not a number")


def _range(*terms: int) -> range:
    if any(term.bit_length() > 10_000 for term in terms):
        raise ValueError("its numbers are too long")
    return _codec.unpack(tagged("range", [*terms]))  # type: ignore[no-any-return]


#: The only functions that reading a value calls, by the names that a text may use.
SCALARS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (float, complex, UUID, ZoneInfo)},
    **{kind.__name__: kind for kind in (dt.date, dt.datetime, dt.time, dt.timedelta, dt.timezone)},
    **dict.fromkeys(_NAMES["pathlib"].split(), PurePosixPath),
    "date.fromisoformat": dt.date.fromisoformat,
    "datetime.fromisoformat": dt.datetime.fromisoformat,
    "time.fromisoformat": dt.time.fromisoformat,
    "bytearray": lambda data=b"": bytearray(b"" + data),
    "Decimal": _decimal,
    "Fraction": _fraction,
    "range": _range,
}
