"""Front matter as rows of keys and values, and filters on it as SQL."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...errors import UsageError
from ...search import Among
from .frontmatter import DEPTH_LIMIT, spelled, tags_of
from .names import WIKILINK, bare, snake
from .saved import clean

CONDITION_LIMIT = 100

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


def fields_of(value: Any, key: str = "") -> Iterator[tuple[str, str, float | None]]:
    """A dotted key, text and number for each scalar. A list gives one for each of its items.

    Keys and texts are in lower case, as those of a filter are made to be.
    """
    if isinstance(value, dict):
        for name, part in value.items():
            part = tags_of(part) if name.casefold() == "tags" else part
            yield from fields_of(part, _dotted(key, name))
    elif isinstance(value, list):
        for item in value:
            yield from fields_of(item, key)
    elif value is not None:
        yield key, _text(key, value), _number(value)


class Conditions:
    """Conditions in SQL, all of which must hold of a row of `notes`."""

    def __init__(self) -> None:
        self._sql: list[str] = []
        self._values: list[Any] = []

    def __bool__(self) -> bool:
        return bool(self._sql)

    def among(self) -> Among:
        return Among(f"SELECT id FROM notes WHERE {' AND '.join(self._sql) or 1}", self._values)

    def add(self, sql: str, *values: Any) -> None:
        if len(self._sql) >= CONDITION_LIMIT:
            raise UsageError(f"A search takes at most {CONDITION_LIMIT} conditions.")
        self._sql.append(sql)
        self._values += values

    def match(self, filters: Mapping[str, Any], within: str = "") -> None:
        for name, wanted in filters.items():
            key = _dotted(within, clean(name))
            key = "type" if key == "note_type" else key
            if key.count(".") > DEPTH_LIMIT:
                raise UsageError(f"A filter is at most {DEPTH_LIMIT} keys deep.")
            if name.startswith("$"):
                self._operator(within, name, wanted)
            elif isinstance(wanted, dict):
                self.match(wanted, key)
            elif wanted is None:
                self.add("id NOT IN (SELECT note FROM fields WHERE key = ?)", key)
            else:
                for item in wanted if isinstance(wanted, list) else [wanted]:
                    self._operator(key, "$in", [item])

    def _operator(self, key: str, name: str, operand: Any) -> None:
        values = operand if isinstance(operand, list) else [operand]
        scalars = key and all(isinstance(value, str | int | float) for value in values)
        numbers = [_number(value) for value in values]
        texts = [_text(key, value) for value in values]
        column, operands = ("value", texts) if None in numbers else ("number", numbers)
        if scalars and name == "$in":
            test = "value IN (SELECT value FROM json_each(?))"
            operands = [json.dumps(texts)]
            if exact := [it for it in values if type(it) in (int, float) and abs(it) < math.inf]:
                test += " OR number IN (SELECT value FROM json_each(?))"
                operands.append(json.dumps(exact))
        elif scalars and name == "$between" and len(values) == 2:
            test = f"{column} BETWEEN ? AND ?"
        elif scalars and name in _COMPARISONS and len(values) == 1:
            test = f"{column} {_COMPARISONS[name]} ?"
        else:
            raise UsageError(
                f"The filter {name[:50]} on `{key[:100]}` cannot be used. A key takes a value, a "
                "list, or one of $in: [...], $gt, $gte, $lt, $lte and $between: [low, high]."
            )
        self.add(f"id IN (SELECT note FROM fields WHERE key = ? AND ({test}))", key, *operands)


def _dotted(key: str, name: str) -> str:
    return (f"{key}.{name}" if key else name).casefold()


def _text(key: str, value: Any) -> str:
    text = clean(spelled(value))
    if WIKILINK.fullmatch(text):
        text = bare(text)
    if key == "type":
        return snake(text)
    return (text.lstrip("#") if key == "tags" else text).casefold()


def _number(value: Any) -> float | None:
    return float(text) if _NUMBER.fullmatch(text := spelled(value)) else None
