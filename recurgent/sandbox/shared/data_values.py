"""Finds the values of the data libraries within other values, and makes them plain."""

from __future__ import annotations

from collections.abc import Container, Iterable
from itertools import chain
from operator import is_
from typing import Any

from . import data
from .objects import ATOMS, FROZENSET, TUPLE, all_contents, contents, kind_of, survey, with_contents


def libraries_in(values: Iterable[Any]) -> set[str]:
    """The data libraries of these values, and of all that they hold."""
    values = [*values]
    held = chain.from_iterable(all_contents(survey(values).objects.values()))
    level, kinds = [*values, *held], set[type]()
    while level:  # The survey leaves out tuples, which cannot hold themselves.
        kinds |= (types_here := {*map(type, level)})
        fixed = {kind for kind in types_here if kind_of(kind) in (TUPLE, FROZENSET)}
        level = [part for each in level if type(each) in fixed for part in each] if fixed else []
    return {*filter(None, map(data.library_of, kinds))}


def as_plain(value: Any, libraries: Container[str | None]) -> Any:
    """The value with lists, dicts and standard scalars in place of those of these libraries."""
    if type(value) in ATOMS:
        return value
    if data.library_of(type(value)) in libraries:
        made = data.plain(value)
        return made if data.library_of(type(made)) else as_plain(made, libraries)
    old = contents(value)
    new = [as_plain(part, libraries) for part in old]
    return value if all(map(is_, old, new)) else with_contents(value, new)
