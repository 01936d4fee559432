"""What a program's top level does. It runs anew for each call, so nothing there lasts."""

from __future__ import annotations

import ast

_CHANGING = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem"}
    | {"popleft", "remove", "reverse", "seed", "setdefault", "sort", "update"}
)
_STATEFUL = frozenset({"Counter", "Random", "count", "cycle", "defaultdict", "deque", "iter"})


def variables(tree: ast.Module) -> set[str]:
    """The top-level names that look as if they change, as against constants and helpers."""
    assigned, changing = set(), set()
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name), *_], value) | ast.AnnAssign(ast.Name(name), _, value):
                assigned.add(name)
                changing |= {name} if _starts_empty(value) else set()
    for inner in ast.walk(tree):
        match inner:
            case ast.Global(names):
                assigned.update(names)
                changing.update(names)
            case ast.Attribute(owner, _, use) | ast.Subscript(owner, _, use) if (
                not isinstance(use, ast.Load) or getattr(inner, "attr", "") in _CHANGING
            ):
                while isinstance(owner, ast.Attribute | ast.Subscript):
                    owner = owner.value
                changing.add(getattr(owner, "id", ""))
    return assigned & changing


def _starts_empty(value: ast.expr | None) -> bool:
    match value:
        case ast.List([]) | ast.Dict([]) | ast.Call(ast.Name("set" | "list" | "dict"), [], []):
            return True
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name in _STATEFUL
    return False
