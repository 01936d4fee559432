"""Values as a model sees them under `samples=0`: their types, and the names of their parts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection
from typing import Any

from ....sandbox.shared import data
from ....signatures.secret_values import COLLECTIONS, fields

# A dict's keys can be data. Only those that are written like a variable count as names.
_NAME = re.compile(r"[a-z_][A-Za-z_]{0,39}")
_MOST_NAMES, _ITEMS_SEEN, _DEPTH = 30, 20, 4


def type_text(value: Any, depth: int = _DEPTH, columns: Collection[Any] = ()) -> str:
    """Such as `list[{'name': str, 'age': int}]`. The keys among `columns` are names too."""
    title = "None" if value is None else data.title(type(value))
    if not depth or data.library_of(type(value)):
        return title
    if (entries := fields(value)) is not None:
        names = [*itertools.islice(entries, _MOST_NAMES + 1)]
        are_names = all(key in columns or is_name(key) for key in names)
        if entries is value and not (are_names and 0 < len(names) <= _MOST_NAMES):
            parts = _union(entries, depth), _union(entries.values(), depth)
            return f"{title}[{', '.join(parts)}]" if entries else title
        shown = ", ".join(f"{key!r}: {type_text(entries[key], depth - 1)}" for key in names)
        return f"{{{shown}}}" if type(value) is dict else f"{title}({shown})"
    if isinstance(value, tuple) and 0 < len(value) <= _ITEMS_SEEN:
        return f"{title}[{', '.join(type_text(item, depth - 1) for item in value)}]"
    return f"{title}[{_union(value, depth)}]" if isinstance(value, COLLECTIONS) and value else title


def _union(items: Any, depth: int) -> str:
    first = [*itertools.islice(items, _ITEMS_SEEN)]
    rows = [item for item in first if type(item) is dict]
    # Keys that every one of several rows has are the columns of a table.
    columns = {*rows[0]}.intersection(*rows) if len(rows) > 1 else ()
    return " | ".join(dict.fromkeys(type_text(item, depth - 1, columns) for item in first))


def is_name(key: Any) -> bool:
    return isinstance(key, str) and _NAME.fullmatch(key) is not None
