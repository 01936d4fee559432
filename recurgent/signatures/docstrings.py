"""Docstrings, also where Python drops them: under `-OO`, and when they are computed."""

from __future__ import annotations

import ast
import dis
import inspect
import sys
import textwrap
from typing import Any

from ..errors import UsageError
from ..sandbox.shared import syntax


def docstring_of(owner: Any) -> str:
    """A class's or function's own docstring. It names programs, so `-OO` must not change it."""
    if sys.flags.optimize > 1 and not owner.__doc__ and (node := definition_of(owner)):
        return ast.get_docstring(node) or ""
    return inspect.cleandoc(owner.__doc__ or "")


def definition_of(owner: Any) -> Any:
    """The syntax tree of a class or function, or None if it has no source, as in a REPL."""
    try:
        return syntax.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
    except (OSError, SyntaxError, TypeError):
        return None


def require_docstrings(title: str) -> None:
    if sys.flags.optimize > 1:
        raise UsageError(
            f"{title} needs a model, but `python -OO` (or PYTHONOPTIMIZE=2) drops the docstrings "
            "that the model is to be shown. Run it once without that option."
        )


def has_computed_docstring(function: Any) -> bool:
    """Whether its only body is text that Python takes for no docstring, such as an f-string."""
    if function.__doc__:
        return False
    if not (node := definition_of(function)):
        steps = {word for step in dis.get_instructions(function) for word in step.opname.split("_")}
        return steps >= {"FORMAT", "POP"} and steps.isdisjoint({"CALL", "JUMP", "STORE", "YIELD"})
    match getattr(node, "body", None):
        case [ast.Expr(text), *rest] if _is_text(text) and not isinstance(text, ast.Constant):
            return all(
                ast.unparse(s).startswith(("...", "raise NotImplementedError")) for s in rest
            )
    return False


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.JoinedStr() | ast.Constant(str()):
            return True
        case ast.BinOp(left, _, right):
            return _is_text(left) or _is_text(right)
        case ast.Call(ast.Attribute(text)):
            return _is_text(text)
    return False
