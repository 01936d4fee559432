"""When a result counts as the one that was expected."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from ..sandbox.shared import data
from ..signatures.validation import jsonable


def same(expected: Any, got: Any, loosely: bool = False) -> bool:
    """Equal, but for rounding error. `loosely` also accepts what a type would have converted."""
    return _same(expected, got) or (loosely and _same(jsonable(expected), jsonable(got)))


def _same(expected: Any, got: Any) -> bool:
    if data.library_of(type(expected)) or data.library_of(type(got)):
        return _same_data(expected, got)
    if isinstance(expected, bool) != isinstance(got, bool):
        return False
    if {type(expected), type(got)} in ({float}, {int, float}):
        try:
            both_nan = math.isnan(expected) and math.isnan(got)
            return both_nan or math.isclose(expected, got, rel_tol=1e-9, abs_tol=1e-12)
        except OverflowError:
            return False
    if any(isinstance(expected, kind) and isinstance(got, kind) for kind in (list, tuple)):
        return len(expected) == len(got) and all(map(_same, expected, got))
    if isinstance(expected, dict) and isinstance(got, dict):
        return expected.keys() == got.keys() and all(_same(v, got[k]) for k, v in expected.items())
    if dataclasses.is_dataclass(expected) and type(expected).__name__ == type(got).__name__:
        names = [field.name for field in dataclasses.fields(expected) if field.compare]
        return all(_same(getattr(expected, n, None), getattr(got, n, None)) for n in names)
    return bool(expected == got)


def _same_data(expected: Any, got: Any) -> bool:
    """Frames and arrays are compared by their labels, order and cells, and not by their dtypes."""
    ours, theirs = data.plain(expected), data.plain(got)
    if ours is expected and theirs is got:
        return type(expected) is type(got) and bool(expected == got)
    if data.columns(expected) is not None and data.columns(got) is not None:
        if data.title(type(expected)) != data.title(type(got)):
            return False
        if type(ours) is dict and type(theirs) is dict:
            return _same([*ours.items()], [*theirs.items()])
    return _same(ours, theirs)
