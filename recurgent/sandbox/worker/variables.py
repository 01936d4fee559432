"""The start of each variable of a program that has failed, so that its repair can see the cause."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import datetime as dt
import itertools
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from types import FrameType
from typing import Any

from ..shared import data
from ..shared.objects import ATOMS
from ..shared.wire import Codec, Tree

_COPY_OF = "loop variable "
_VARIABLES, _TEXT, _ITEMS, _INNER_ITEMS, _DEPTH = 40, 4000, 30, 3, 3
_WHOLE = (Decimal, dt.date, dt.datetime, dt.time, dt.timedelta)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)


def variables_in(frames: Iterable[FrameType]) -> dict[str, Tree]:
    """By name. Where two frames have a name, the later one counts."""
    values = {
        name.removeprefix(_COPY_OF): value
        for frame in frames
        for name, value in [*frame.f_locals.items()]
        if not (name.startswith("_") or name in ("self", "context"))
    }
    found: dict[str, Tree] = {}
    for name, value in reversed(values.items()):
        with contextlib.suppress(Exception):  # A program's own class may raise anything.
            if len(found) < _VARIABLES and (start := _start_of(value, _DEPTH)) is not ...:
                found[name] = Codec().pack(start)
    return found


def _start_of(value: Any, depth: int) -> Any:
    """Plain data, or an ellipsis for a value that has no such form."""
    if data.library_of(type(value)):
        is_frame = data.columns(value) is not None and data.is_frame(value)
        value = ... if is_frame else data.plain(value, _ITEMS)
    kind = type(value)
    if kind is str or kind is bytes:
        # The last word goes too, because half of a secret would not be recognised.
        return value if len(value) <= _TEXT else value[:_TEXT].rsplit(None, 1)[0]
    if kind in ATOMS or kind in _WHOLE:
        return value
    if not depth:
        return ...
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.repr]
        value = {name: getattr(value, name) for name in names}
    elif hasattr(kind, "_asdict"):
        value = value._asdict()
    elif kind is list or kind is tuple:
        is_flat = ATOMS.issuperset(map(type, value[:_ITEMS]))
        return kind(_part(item, depth) for item in value[: _ITEMS if is_flat else _INNER_ITEMS])
    if type(value) in (dict, OrderedDict, defaultdict):
        entries = itertools.islice(value.items(), _ITEMS)
        return {_part(key, 1): _part(item, depth) for key, item in entries}
    return ...


def _part(value: Any, depth: int) -> Any:
    start = _start_of(value, depth - 1)
    return f"<{type(value).__name__}>" if start is ... else start


def keep_loop_variables(node: ast.AST, in_function: bool = False) -> None:
    """Have each comprehension copy its variables, which Python 3.12 clears when it fails."""
    if sys.version_info < (3, 12):
        return
    for field, value in ast.iter_fields(node):
        # Python allows `:=` neither in a comprehension's iterable nor in a class's comprehension.
        if not (isinstance(node, ast.comprehension) and field == "iter"):
            is_body = isinstance(node, ast.FunctionDef) and field == "body"
            inside = is_body or (in_function and not isinstance(node, ast.ClassDef))
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    keep_loop_variables(child, inside)
    for loop in node.generators if in_function and isinstance(node, _COMPREHENSIONS) else ():
        for target in ast.walk(loop.target):
            if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
                read = ast.Name(target.id, ast.Load())
                copy = ast.NamedExpr(ast.Name(_COPY_OF + target.id, ast.Store()), read)
                is_true = ast.copy_location(ast.Compare(copy, [ast.Is()], [read]), target)
                loop.ifs.insert(0, ast.fix_missing_locations(is_true))
