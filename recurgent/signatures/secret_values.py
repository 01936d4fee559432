"""Shows a masker the secrets that lie anywhere inside Python values."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from ..sandbox.shared import data, data_trees, record_types
from ..sandbox.shared.objects import ATOMS
from ..sandbox.shared.wire import Codec, Tree, WireError
from ..storage import secret_names
from ..storage.redaction import Redactor

COLLECTIONS = (list, tuple, set, frozenset, deque)

_NUMBERS = frozenset({int, float, bool, type(None)})
_FEW_VALUES = 60
#: How the dtypes of times begin, in each library.
_TIMES = ("date", "time", "duration", "period")
_DEPTH_LIMIT, _SIZE_LIMIT = 50, 5_000_000
# Text is searched for `name=value` only as far as the log could show it.
_TEXTS_SEARCHED, _TEXT_SEARCHED = 20, 4000


def fields(value: Any) -> Mapping[Any, Any] | None:
    """The entries of a mapping or the fields of a record, and None for any other value."""
    if isinstance(value, Mapping):
        return value
    kind = type(value)
    if kind is SimpleNamespace:
        return dict(vars(value))
    if not record_types.is_record(kind):
        return None
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    else:
        names = list(getattr(value, "_fields", None) or getattr(kind, "__pydantic_fields__", ()))
    extra = getattr(value, "__pydantic_extra__", None) or {}
    return {name: getattr(value, name, None) for name in names} | extra


def _is_plainly_ordinary(value: Any) -> bool:
    """A quick test of small JSON data. If it says no, the value may still have no secret."""
    values, level = [value], secret_names.level
    for each in values:
        kind = type(each)
        if kind is str:
            if ":" in each or "=" in each or each[:2] == "--":
                return False
        elif kind is dict or kind is list:
            if len(values) + len(each) > _FEW_VALUES:
                return False
            # The first item of a pair may name the second, and so may `name` beside `value`.
            names = each if kind is dict else each[:1] if len(each) == 2 else ()
            if kind is list and each and type(each[0]) in (list, tuple):
                names = each[0][:_FEW_VALUES]  # This may be the header of a table.
            for name in names:
                if type(name) is bytes or (type(name) is str and (name == "value" or level(name))):
                    return False
            values += each.values() if kind is dict else each
        elif kind not in _NUMBERS:
            return False
    return True


def learn(redact: Redactor, value: Any, name: str = "") -> None:
    """Have `redact` remember each secret in the value."""
    kind = type(value)
    if kind is str:
        if name and secret_names.level(name):
            redact.learn(value, name)
        elif ":" in value or "=" in value:
            redact.learn(value[:_TEXT_SEARCHED])
    elif kind not in ATOMS:
        is_numbers = kind is list and _NUMBERS.issuperset(map(type, value))
        if not secret_names.level(name) and (is_numbers or _is_plainly_ordinary(value)):
            return
        # A user's collection may raise anything, which is no reason for a call to fail.
        with contextlib.suppress(Exception):
            _Search(redact).run(value, name)
    elif name and secret_names.level(name):
        redact.learn(value, name)


class _Search:
    """Takes all the values of one depth together, so that a long table costs few Python steps."""

    def __init__(self, redact: Redactor) -> None:
        self._redact, self._room = redact, _SIZE_LIMIT
        #: The values of the next depth, by the name that they are under.
        self._next: dict[str, list[Any]] = {}

    def run(self, value: Any, name: str) -> None:
        self._next = {name: [value]}
        for depth in range(_DEPTH_LIMIT):
            groups, self._next = self._next, {}
            for name, values in groups.items():
                self._room -= len(values)
                # A value that contains itself would multiply at each depth.
                self._look([*{id(v): v for v in values}.values()] if depth > 3 else values, name)
            if not self._next or self._room < 0:
                return

    def _look(self, values: list[Any], name: str) -> None:
        is_named = secret_names.level(name)
        for value in values if is_named else values[:_TEXTS_SEARCHED]:
            if type(value) in ATOMS:
                learn(self._redact, value, name)
        kinds = set(map(type, values))
        for kind in kinds - ATOMS:
            alike: list[Any] = values if len(kinds) == 1 else [v for v in values if type(v) is kind]
            if kind is dict:
                self._open_mappings(alike, name)
            elif fields(alike[0]) is not None:
                self._open_mappings([dict(fields(value) or ()) for value in alike], name)
            elif issubclass(kind, COLLECTIONS):
                self._open_collections(alike, name)
            elif data.library_of(kind):
                for value in alike if is_named or data.columns(alike[0]) else ():
                    self._add(_telling_cells(value, None if is_named else _FEW_VALUES), name)
            elif is_named or hasattr(kind, "get_secret_value"):
                for value in alike:
                    self._redact.learn(value, name)

    def _open_mappings(self, mappings: list[dict[Any, Any]], name: str) -> None:
        keys = set().union(*mappings)
        if secret_names.level(name) or "value" in keys or _has_secret_name(keys):
            for mapping in mappings:
                outer = secret_names.of_mapping(mapping, name)
                for key, item in mapping.items():
                    self._add(item, secret_names.of_entry(key, outer))
        else:
            items = itertools.chain.from_iterable(map(dict.values, mappings))
            self._next.setdefault("", []).extend(items)

    def _open_collections(self, collections: list[Any], name: str) -> None:
        for item, own in _named_by_neighbours(collections):
            self._add(item, own)
        heads = (next(iter(each)) for each in collections if len(each) == 2)
        if secret_names.level(name) or _has_secret_name(heads):
            for items in collections:
                for item, own in zip(items, secret_names.of_items(items, name), strict=False):
                    self._add(item, own)
        else:
            items = itertools.chain.from_iterable(collections)
            self._next.setdefault(secret_names.ITEM, []).extend(items)

    def _add(self, value: Any, name: str) -> None:
        is_telling = name == secret_names.ITEM or secret_names.level(name)
        self._next.setdefault(name if is_telling else "", []).append(value)


def _telling_cells(value: Any, rows: int | None) -> Any:
    """The first rows of a frame or an array, and all of each column that has a secret's name."""
    if (columns := data.columns(value)) is None:
        return None if (item := data.plain(value)) is value else item
    columns = [*columns, *filter(None, [data.index_of(value)])]
    named = [{str(it.label): it.head(None)} for it in columns if secret_names.level(str(it.label))]
    # A time is no secret, and making an object of each would take most of a call.
    others = [it for it in columns if not it.dtype.lower().startswith(_TIMES)]
    is_whole = rows or len(others) == len(columns)
    cells = (
        data.plain(value, rows) if is_whole else [{str(it.label): it.head(None)} for it in others]
    )
    return [cells, *named, getattr(value, "attrs", None)]


def is_in_tree(redact: Redactor, tree: Tree, name: str = "") -> bool:
    """Whether a wire tree may hold a secret. One that is too large or too deep to search may."""
    try:
        if redact.tree(tree, name) != tree or data_trees.raw_size(tree) > data_trees.RECORDED_BYTES:
            return True
        opened = _opened(tree) if data_trees.libraries(tree) else None
        return bool(redact.tree(opened, name) != opened)
    except (WireError, RecursionError):
        return True


def _opened(tree: Tree) -> Tree:
    """The tree with the cells of its frames and arrays, which a masker cannot see in a buffer."""
    if data_trees.is_data(tree):
        codec = Codec()
        return _opened(codec.pack(_telling_cells(codec.unpack(tree), None)))
    if type(tree) is dict:
        return {key: _opened(item) for key, item in tree.items()}
    return [*map(_opened, tree)] if type(tree) is list else tree


def _named_by_neighbours(collections: list[Any]) -> Iterator[tuple[Any, str]]:
    """The cells under a secret's name in a table's first row, and what follows `--password`."""
    first, *rows = collections
    if isinstance(first, list | tuple) and len(first) <= _FEW_VALUES:
        is_header = all(type(name) is str for name in first)
        for at, name in enumerate(first):
            if type(name) is str and secret_names.level(name):
                if name.startswith("--"):
                    yield from ((item, name) for item in first[at + 1 : at + 2])
                elif is_header and (at or len(first) != 2):  # Otherwise the rows are pairs.
                    cells = (row for row in rows if isinstance(row, list | tuple) and len(row) > at)
                    yield from ((row[at], name) for row in cells)


def _has_secret_name(keys: Any) -> bool:
    texts = [key if type(key) is str else secret_names.of_entry(key, "") for key in keys]
    return secret_names.may_be_among(texts) and any(map(secret_names.level, texts))
