"""Finds the values of the data libraries, and their raw buffers, in wire trees."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from .compact_json import as_base64
from .objects import ATOMS

#: A frame or an array with more raw bytes than this is not kept as part of a call's record.
RECORDED_BYTES = 2**20


def is_data(tree: Any) -> bool:
    return type(tree) is dict and "." in str(tree.get("$", ""))


def _parts(tree: Any) -> Iterator[Any]:
    """All the dicts and buffers in a tree, found a level at a time."""
    level = [tree]
    while not ATOMS.issuperset(map(type, level)):
        level = [each for each in level if type(each) not in ATOMS]
        yield from (each for each in level if type(each) in (dict, bytes))
        inner = (each.values() if type(each) is dict else each for each in level)
        level = [*chain.from_iterable(each for each in inner if type(each) is not bytes)]


def libraries(tree: Any, of_scalars: bool = True) -> set[str]:
    """The libraries that unpacking the tree needs, or only those of its frames and arrays."""
    tagged = (part for part in _parts(tree) if type(part) is dict and "$" in part)
    found = (part for part in tagged if is_data(part) and (of_scalars or "columns" in part))
    return {part["$"].partition(".")[0] for part in found}


def with_plain_numbers(tree: Any) -> Any:
    """The tree with Python's numbers in place of numpy's, except within frames and arrays."""
    if is_data(tree):
        return tree["v"][1] if tree["$"] == "numpy.number" else tree
    if type(tree) is dict:
        return {key: with_plain_numbers(item) for key, item in tree.items()}
    return type(tree)(map(with_plain_numbers, tree)) if type(tree) in (list, tuple) else tree


def raw_size(tree: Any) -> int:
    return sum(len(part) for part in _parts(tree) if type(part) is bytes)


def as_json(tree: Any, **options: Any) -> str:
    return json.dumps(tree, default=as_base64, **options)


def storable(tree: Any) -> Any:
    """The tree as JSON data, which has its raw buffers as base64."""
    return json.loads(as_json(tree)) if raw_size(tree) else tree
