"""Finds where a program needs only a part of a state's entry, as in `self.table[key]`.

There the entry may be a `LargeEntry`, which leaves the rest on the host. The program must never be
able to tell, so such a value may only be indexed, measured, tested or stored in the state.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

#: The function that gives `self` or `context` in a form whose entries may stay on the host.
IN_PART = "in part"

_METHODS = frozenset(
    {"get", "setdefault", "pop", "update", "add", "discard", "remove", "append", "extend"}
)
_TESTS = frozenset({"len", "bool", "isinstance"})
_SEE_ALL_NAMES = frozenset({"locals", "globals", "vars"})


def mark(tree: ast.Module) -> None:
    """Wrap `self` and `context` in a call of `IN_PART` at those places."""
    nodes = [*ast.walk(tree)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    defined |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    defined |= {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    # In a class of the program's own, `self` is not the agent.
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    outside = {*nodes}.difference(*map(ast.walk, classes))
    uses = {each for node in outside for each in _choices(*_used_in_part(node, defined))}
    used_whole = {node.id for node in names if isinstance(node.ctx, ast.Load) and node not in uses}
    for node in nodes:
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            used_whole.add(node.target.id)
    if used_whole.isdisjoint(_SEE_ALL_NAMES):
        for node in outside:
            match node:
                case ast.Assign([ast.Name(name)], value) if name not in {*used_whole, "result"}:
                    uses.update(_choices(value))
    for node in uses:
        _wrap_holder(node)


def _used_in_part(node: ast.AST, defined: set[str]) -> Iterator[ast.expr]:
    match node:
        case ast.Subscript(used) | ast.Expr(used) | ast.UnaryOp(ast.Not(), used):
            yield used
        case ast.If(used) | ast.IfExp(used) | ast.While(used) | ast.Assert(used):
            yield used
        case ast.Attribute(used, name) if name in _METHODS:
            yield used
        case ast.Call(ast.Name(name), [used, *_]) if name in _TESTS - defined:
            yield used
        case ast.Call(ast.Name("hasattr")) | ast.Compare(_, _, [ast.Name("context")]):
            yield node
        case ast.Compare(_, [ast.In() | ast.NotIn()], [used]):
            yield used
        case ast.Compare(used, [ast.Is() | ast.IsNot()], [ast.Constant()]):
            yield used
        case ast.AugAssign(used, ast.Add(), ast.List()):
            yield used
        case ast.Assign([ast.Attribute(ast.Name("self"))], used):
            yield used
        case ast.Assign([ast.Subscript(ast.Name("context"))], used) if "context" not in defined:
            yield used


def _choices(*values: ast.expr) -> Iterator[ast.expr]:
    """The expressions, and those whose value one of them merely passes on."""
    for value in values:
        yield value
        match value:
            case ast.BoolOp(_, operands):
                yield from _choices(*operands)
            case ast.IfExp(_, either, other):
                yield from _choices(either, other)


def _wrap_holder(node: ast.expr) -> None:
    """If the expression reads an entry of the state, let it do so in part."""

    def wrapped(holder: ast.expr) -> ast.expr:
        function = ast.copy_location(ast.Name(IN_PART, ast.Load()), holder)
        return ast.copy_location(ast.Call(function, [holder], []), holder)

    match node:
        case ast.Attribute(ast.Name("self")) | ast.Subscript(ast.Name("context")):
            node.value = wrapped(node.value)
        case ast.Call(ast.Attribute(ast.Name("context"), "get" | "setdefault") as method):
            method.value = wrapped(method.value)
        case ast.Call(ast.Name("getattr" | "hasattr"), [ast.Name("self"), *_]):
            node.args[0] = wrapped(node.args[0])
        case ast.Compare(_, [ast.In() | ast.NotIn()], [ast.Name("context")]):
            node.comparators[0] = wrapped(node.comparators[0])
