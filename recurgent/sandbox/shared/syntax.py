"""`ast.parse`, made safe beside other threads."""

from __future__ import annotations

import ast
import contextlib
from typing import Literal, overload

_FURTHER_TRIES = 10


@overload
def parse(source: str) -> ast.Module: ...
@overload
def parse(source: str, mode: Literal["eval"]) -> ast.Expression: ...
def parse(source: str, mode: str = "exec") -> ast.AST:
    """The syntax tree of `source`.

    Python 3.11.7, among other releases, keeps one count of depth for all threads. It raises
    SystemError if the garbage collector lets another parse begin in the middle of this one.
    """
    for _ in range(_FURTHER_TRIES):
        with contextlib.suppress(SystemError):
            return ast.parse(source, mode=mode)
    return ast.parse(source, mode=mode)
