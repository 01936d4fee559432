"""Estimates how large values are, so that a batch can be bounded in bytes."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

from .objects import ATOMS, RECORD, TUPLE, contents, kind_of

#: The items of one batch may take this much, and so may its results. One item may be larger.
BATCH_BYTES = 2**20

_NUMBERS = ATOMS - {str}
_BYTES_EACH = 8


def size_of(values: list[Any]) -> int:
    """About how many bytes the values hold. The count stops soon after `BATCH_BYTES`."""
    total = 0
    while values and (total := total + _BYTES_EACH * len(values)) <= BATCH_BYTES:
        kinds = {*map(type, values)}
        if kinds <= _NUMBERS:
            break
        if kinds <= ATOMS:
            return total + sum([len(value) for value in values if type(value) is str])
        if kinds <= {list, tuple} or kinds == {dict}:
            if (count := sum(map(len, values))) * _BYTES_EACH > BATCH_BYTES:
                return total + count * _BYTES_EACH
            keys, held = (values, map(dict.values, values)) if dict in kinds else ((), values)
            values = [*chain.from_iterable(chain(keys, held))]
            continue
        level, values = values, []
        for value in level:
            if type(value) is str:
                total += len(value)
            elif TUPLE <= kind_of(type(value)) <= RECORD:
                values += contents(value)
            elif type(value) not in _NUMBERS:
                total += _own_size(value)
            if total + _BYTES_EACH * len(values) > BATCH_BYTES:
                break
    return total


def least_size(value: Any) -> int:
    """The bytes of a text or an array, which are known at once. It is 0 for any other value."""
    if isinstance(value, str | bytes):
        return len(value)
    return int(getattr(value, "nbytes", 0)) if type(value).__name__ == "ndarray" else 0


def _own_size(value: Any) -> int:
    if hasattr(kind := type(value), "estimated_size"):  # polars
        return int(value.estimated_size())
    # A view of an array owns no data, yet all of it crosses.
    return max(sys.getsizeof(value), value.nbytes if hasattr(kind, "nbytes") else 0)


def pieces(items: list[Any]) -> Iterator[list[Any]]:
    """The items in order, as lists that each stay within `BATCH_BYTES` or have one item."""
    if len(items) > 1 and size_of(items) > BATCH_BYTES:
        yield from pieces(items[: len(items) // 2])
        yield from pieces(items[len(items) // 2 :])
    else:
        yield items
