"""Reads a word of a command line as a value."""

from __future__ import annotations

import ast
import contextlib
import json
from decimal import Decimal
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_NO_LITERAL = (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError)


def value_of(word: str, annotation: Any = None) -> Any:
    """The word as JSON or a Python literal, or else as text. `annotation` is what is declared.

    A word is a number only if nothing is lost by that, or if only a number would do.
    """
    value, kinds = _literal(word), _alternatives(annotation)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    takes_text = str in kinds or Decimal in kinds
    if takes_text and int not in kinds:
        return word
    needs_number = not takes_text and (int in kinds or float in kinds)
    return value if needs_number or word.startswith("(") or _reads_back(value, word) else word


def _reads_back(number: float, word: str) -> bool:
    # Python prints 0.00001 as 1e-05, and neither spelling loses anything.
    spellings = repr(number), f"{Decimal(repr(number)):f}"
    return word in spellings


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return [kind for part in get_args(annotation) for kind in _alternatives(part)]
    return [annotation]


def _literal(word: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(word, parse_constant=str)
    # Only a plain Python literal is evaluated: "1,234" and "1_000" stay text.
    if word.startswith(("[", "{", "(", "'")) or word in ("True", "False", "None"):
        with contextlib.suppress(*_NO_LITERAL):
            return ast.literal_eval(word)
    return word
