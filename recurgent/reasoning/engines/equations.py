"""Arithmetic and logic over named numbers, in Python's syntax. It is interpreted, never run."""

from __future__ import annotations

import ast
import itertools
import keyword
import math
import operator
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from ...errors import UsageError
from ...sandbox.shared import syntax

LENGTH_LIMIT = 2000

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Any] = {
    **{function.__name__: function for function in (min, max, abs)},
    # Every value is a float here, and Python takes only an int as the number of digits.
    "round": lambda number, digits=0: round(number, int(digits)),
    "int": int,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "floor", "ceil")},
}
_ALLOWED = (
    "numbers, names, + - * / // % **, comparisons, and, or, not, `a if c else b`, and "
    + ", ".join(_FUNCTIONS)
)
#: The words of Python that no equation uses, such as `yield` and `return`, which may be names.
_RESERVED = re.compile(
    rf"\b(?!(?:and|or|not|if|else|True|False|None)\b)(?:{'|'.join(keyword.kwlist)})\b"
)
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Name, ast.Load)


class Equation:
    """An expression that is called with the values of its names. True is 1 and false is 0."""

    def __init__(self, text: str) -> None:
        if len(text) > LENGTH_LIMIT:
            raise UsageError(f"An equation may have {LENGTH_LIMIT:,} characters.")
        self.text = text
        try:
            self._tree = syntax.parse(_RESERVED.sub(_in_full_width, text.strip()), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise UsageError(f"`{text}` is not an expression. It may use {_ALLOWED}.") from None
        nodes = [*ast.walk(self._tree)]
        if not all(map(_is_allowed, nodes)):
            raise UsageError(f"`{text}` may use only {_ALLOWED}.")
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        self.names = {n.id for n in nodes if isinstance(n, ast.Name) and id(n) not in called}

    def require_names(self, known: Any, whose: str) -> None:
        if unknown := sorted(self.names - {*map(spelling, known)}):
            raise UsageError(f"`{self.text}` uses `{unknown[0]}`, which is not among {whose}.")

    def __call__(self, values: Mapping[str, float]) -> float:
        try:
            result = _value(self._tree, {spelling(name): v for name, v in values.items()})
            if not math.isfinite(result):
                raise OverflowError("the result is too large")
        except (ArithmeticError, ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"`{self.text}` has no value at {dict(values)}: {error}.") from None
        return result + 0.0  # Minus zero becomes zero.


def spelling(name: str) -> str:
    """A variable's name as an equation has it."""
    return unicodedata.normalize("NFKC", name).replace(" ", "_")


def _in_full_width(word: re.Match[str]) -> str:
    """Python takes a keyword with a full-width letter for a name, and gives it its plain form."""
    return chr(ord(word[0][0]) + 0xFEE0) + word[0][1:]


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value):
            return isinstance(value, int | float)
        case ast.Call(ast.Name(name), _, []):
            return name in _FUNCTIONS
    return isinstance(node, (*_STRUCTURE, ast.And, ast.Or, *_OPERATORS))


def _value(node: Any, values: Mapping[str, float]) -> float:
    def of(part: Any) -> float:
        return _value(part, values)

    match node:
        case ast.Name(name):
            return float(values[name])
        case ast.BinOp(left, sign, right):
            return float(_OPERATORS[type(sign)](of(left), of(right)))
        case ast.UnaryOp(sign, operand):
            return float(_OPERATORS[type(sign)](of(operand)))
        case ast.BoolOp(word, parts):
            return float((all if isinstance(word, ast.And) else any)(map(of, parts)))
        case ast.Compare(left, signs, rest):
            links = zip(signs, itertools.pairwise(map(of, [left, *rest])), strict=True)
            return float(all(_OPERATORS[type(sign)](*sides) for sign, sides in links))
        case ast.IfExp(test, then, otherwise):
            return of(then if of(test) else otherwise)
        case ast.Call(ast.Name(name), arguments):
            return float(_FUNCTIONS[name](*map(of, arguments)))
    return float(node.value)
