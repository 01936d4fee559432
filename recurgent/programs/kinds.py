"""The kinds of value in a call, by place. They name types, and hold none of the call's data.

`total([{"amount": 2}])` has a `list` at the place `0`, a `dict` at `0[]` and a `number` at
`0[]['amount']`. None and empty collections have no kind, so they fit any.
A frame counts as a row with one value for each column, and a library's scalar as the standard one.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

from ..sandbox.shared.data_trees import is_data
from ..sandbox.shared.wire import Tree
from .program import short_digest

Kinds = dict[str, set[str]]

#: Marks the place of a column that the program does not name. A digest stands for its key.
COLUMN = "#"

# Each step inward uses up some reach, or a method for any JSON would meet new kinds without end.
_REACH, _ITEM, _FIELD = 9, 3, 1
_POSITIONS = 8
_KEYS_IN_A_ROW = 100
_PLAIN = {str: "str", int: "number", float: "number", bool: "bool"}
_SEQUENCES = ("tuple", "set", "frozenset", "deque")
_MAPPINGS = ("dict", "ordereddict", "counter", "defaultdict")
_STANDARD = {"pandas.Timestamp": "datetime", "pandas.Timedelta": "timedelta", "numpy.text": "str"}
_STANDARD |= dict.fromkeys(("numpy.objects", "numpy.strings"), "numpy.ndarray")
_STANDARD |= {"int": "number", "pandas.RangeIndex": "pandas.Index"}
_flatten = itertools.chain.from_iterable


def kinds_of(places: Mapping[str, list[Tree]], named: Collection[str], whole: bool) -> Kinds:
    """The kinds of the values at these places, and of all that they hold.

    A dict with a key that the program has `named` is a row, of which only the named keys matter
    to that program. With `whole`, its other values count too, and so does an empty collection.
    """
    finder = _Finder(named, whole)
    for place, trees in places.items():
        finder.visit(place, trees, _REACH)
    return dict(finder.kinds)


def quick_key(trees: list[Any]) -> Hashable:
    """What is equal only for values of the same kinds. None if some value is nested or large."""
    key: tuple[Any, ...] = (*map(type, trees),)
    if list not in key and dict not in key:
        return key
    for tree in trees:
        if type(tree) is list:
            key += (types := frozenset(map(type, tree)),)
            is_flat = list not in types and dict not in types
        elif type(tree) is dict:
            key += (*tree,), (row := (*map(type, tree.values()),))
            is_flat = list not in row and dict not in row and len(row) < _KEYS_IN_A_ROW
        else:
            continue
        if not is_flat:
            return None
    return key


def missing(kinds: Kinds, known: Mapping[str, Collection[str]]) -> Kinds:
    """The `kinds` that are not `known`."""
    return {p: new for p, found in kinds.items() if (new := found.difference(known.get(p, ())))}


def conflicting(kinds: Kinds, known: Mapping[str, Collection[str]]) -> Kinds:
    """The `kinds` at places that are known for other kinds. A place that was empty takes any."""
    return {place: new for place, new in missing(kinds, known).items() if place in known}


def of_arguments(known: Mapping[str, Iterable[str]]) -> Kinds:
    """Without the places in the state, which start with `self.`."""
    return {place: {*found} for place, found in known.items() if not place.startswith("self.")}


def merged(*all_kinds: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    places = sorted({*_flatten(all_kinds)})
    return {p: sorted({*_flatten(kinds.get(p, ()) for kinds in all_kinds)}) for p in places}


class _Finder:
    """Takes all the values of one place at a time, so that most of the work is done in C."""

    def __init__(self, named: Collection[str], whole: bool) -> None:
        self.kinds: Kinds = defaultdict(set)
        self._named, self._whole = named, whole

    def visit(self, place: str, trees: list[Tree], reach: int) -> None:
        if reach < 0:
            return
        types = set(map(type, trees))
        for kind in types & _PLAIN.keys():
            self.kinds[place].add(_PLAIN[kind])
        if list in types:
            self._sequences(place, "list", [tree for tree in trees if type(tree) is list], reach)
        if dict in types:
            dicts = trees if len(types) == 1 else [tree for tree in trees if type(tree) is dict]
            payloads = defaultdict(list)
            for tree in (tagged := [tree for tree in dicts if "$" in tree]):
                payloads[tree["$"]].append(tree["v"])
                if "columns" in tree and is_data(tree):
                    self._columns(place, tree["columns"])
            plain = [tree for tree in dicts if "$" not in tree] if tagged else dicts
            self._dicts(place, plain if self._whole else [*filter(None, plain)], reach)
            for tag, found in payloads.items():
                self._tagged(place, tag, found, reach)

    def _sequences(self, place: str, kind: str, sequences: list[Any], reach: int) -> None:
        if self._whole or any(sequences):
            self.kinds[place].add(kind)
        items = sequences[0] if len(sequences) == 1 else [*_flatten(sequences)]
        self.visit(f"{place}[]", items, reach - _ITEM)
        # A short tuple is a row, whose positions have kinds, and so is a short list in a list.
        if reach >= _ITEM and (kind == "tuple" or (kind == "list" and place.endswith("[]"))):
            rows = [row for row in sequences if len(row) <= _POSITIONS]
            for index, cells in enumerate(itertools.zip_longest(*rows)):
                self.visit(f"{place}.{index}", [*cells], 0)

    def _dicts(self, place: str, dicts: list[dict[str, Tree]], reach: int) -> None:
        if not dicts:
            return
        self.kinds[place].add("dict")
        keys, others = {*_flatten(dicts)}, dicts
        for key in keys.intersection(self._named):
            self.visit(f"{place}[{key!r}]", [row.get(key) for row in dicts], reach - _FIELD)
            others = others if self._whole else [row for row in others if key not in row]
        if any(others) and reach >= _ITEM:
            self.kinds[f"{place}[key]"].add("str")
            self.visit(f"{place}[]", [*_flatten(map(dict.values, others))], reach - _ITEM)
            if place.endswith("[]") and len(keys) <= _KEYS_IN_A_ROW:
                for key in keys:
                    column = f"{place}[{COLUMN}{short_digest(key)}]"
                    self.visit(column, [row.get(key) for row in others], 0)

    def _columns(self, place: str, columns: list[list[Any]]) -> None:
        named = [(label, family) for label, family in columns if label in self._named]
        for label, family in named:
            self.kinds[f"{place}[{label!r}]"].add(family)
        if columns and (self._whole or not named):
            self.kinds[f"{place}[]"].update(family for _, family in columns)

    def _tagged(self, place: str, tag: str, payloads: list[Any], reach: int) -> None:
        if tag in _SEQUENCES:
            self._sequences(place, tag, [p[0] if tag == "deque" else p for p in payloads], reach)
        elif tag in _MAPPINGS:
            pairs = [*_flatten(p[1] if tag == "defaultdict" else p for p in payloads)]
            if pairs or self._whole:
                self.kinds[place].add(tag)
            self.visit(f"{place}[key]", [key for key, _ in pairs], min(reach - _ITEM, 0))
            self.visit(f"{place}[]", [value for _, value in pairs], reach - _ITEM)
        elif tag == "record":
            self.kinds[place].update(payload[0].rstrip("#") for payload in payloads)
            for field in {*_flatten(payload[2] for payload in payloads)}:
                self.visit(f"{place}.{field}", [p[2].get(field) for p in payloads], reach - _ITEM)
        elif tag == "enum":
            self.kinds[place].update(payload[0][1].rstrip("#") for payload in payloads)
        elif tag == "numpy.number":
            self.visit(place, [number for _, number in payloads], reach)
        elif tag == "numpy.scalar":
            self.kinds[place].update(f"numpy.{name}" for name, _ in payloads)
        else:
            self.kinds[place].add(_STANDARD.get(tag, tag))
