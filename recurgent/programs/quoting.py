"""Tells whether a program has copied a value that its model saw, and so serves no other."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

from .program import Program

_SEQUENCES = (list, tuple, set, frozenset)
_TELLING_LENGTH = 12


def quotes(program: Program, value: Any, name: str) -> bool:
    """Whether the code computes with a literal copy of `value`, which it knows as `name`.

    A number or a short text may be there by chance, as in `cents / 100` when `cents` is 100. So
    it counts only if `name` itself is at most tested.
    """
    if isinstance(value, str | int | float):
        is_telling = isinstance(value, str) and len(value) >= _TELLING_LENGTH
        if value in (-1, 0, 1, "") or not (is_telling or _is_only_tested(program, name)):
            return False
    elif not (isinstance(value, (*_SEQUENCES, dict)) and value) or (
        len(value) == 1 and not _is_only_tested(program, name)
    ):
        return False
    return any(_is_copy(literal, value) for literal in _literals(program.tree))


def _is_only_tested(program: Program, name: str) -> bool:
    nodes = [*ast.walk(program.tree)]
    tests = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp | ast.Assert)]
    tests += [node.exc for node in nodes if isinstance(node, ast.Raise) and node.exc]
    tested = {node for test in tests for node in ast.walk(test)}
    uses = (n for n in nodes if name in (getattr(n, "id", None), getattr(n, "attr", None)))
    return tested.issuperset(uses)


def _literals(node: ast.AST) -> Iterator[Any]:
    """The outermost literals, without docstrings, defaults, keys, messages and conditions."""
    if isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.UnaryOp):
        with contextlib.suppress(ValueError, TypeError):
            yield ast.literal_eval(node)
            return
    match node:
        case ast.Expr(ast.Constant()) | ast.arguments() | ast.Raise() | ast.pattern():
            return
        case ast.Compare(left, _, others):
            children: Any = [n for n in (left, *others) if isinstance(n, ast.Call | ast.BinOp)]
        case ast.Subscript(container, ast.Constant()):
            children = [container]
        case _:
            children = ast.iter_child_nodes(node)
    for child in children:
        if child is not getattr(node, "test", None):
            yield from _literals(child)


def _is_copy(literal: Any, value: Any) -> bool:
    if isinstance(literal, _SEQUENCES) and isinstance(value, _SEQUENCES):
        literal, value = [*literal], [*value]
        return len(literal) == len(value) and all(item in literal for item in value)
    return bool(literal == value)
