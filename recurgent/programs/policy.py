"""The static check: RestrictedPython's policy, made to check and never to rewrite.

It turns away the usual ways out of the interpreter with a message that a model can act on.
It is no security boundary; the sandbox's lock-down is.
"""

from __future__ import annotations

import ast
import copy
from typing import Any

from RestrictedPython.transformer import INSPECT_ATTRIBUTES, RestrictingNodeTransformer

_DYNAMIC_CODE = frozenset({"eval", "exec", "compile", "breakpoint"})
_REVEALING_DUNDERS = frozenset(
    f"__{name}__"
    for names in (
        "base bases mro subclasses globals builtins closure code func self import loader spec",
        "getattribute reduce reduce_ex subclasshook objclass",
    )
    for name in names.split()
)
# Ordinary Python that the stock policy refuses or rewrites.
_ORDINARY = (
    ast.AnnAssign,
    ast.Assign,
    ast.AugAssign,
    ast.NamedExpr,
    ast.Nonlocal,
    ast.Constant,
    ast.Call,
    ast.ClassDef,
    ast.TryStar,
    ast.Match,
    ast.match_case,
    ast.pattern,
    ast.AsyncFunctionDef,
    ast.AsyncFor,
    ast.AsyncWith,
    ast.Await,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
    *(getattr(ast, name) for name in ("TypeAlias", "type_param") if hasattr(ast, name)),
)


def violations(tree: ast.Module) -> list[str]:
    """Why the program may not run; empty if it may."""
    policy = _Policy()
    policy.own_names = {
        node.name if isinstance(node, ast.FunctionDef) else node.asname or node.name
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.alias)
        if not takes_self(node)
    }
    policy.visit(copy.deepcopy(tree))
    return list(dict.fromkeys(policy.errors))


def takes_self(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    return [first.arg for first in [*node.args.posonlyargs, *node.args.args][:1]] == ["self"]


class _Policy(RestrictingNodeTransformer):
    """Collects violations in `errors`, and lets ordinary Python through."""

    own_names: set[str]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _ORDINARY):
            return self.node_contents_visit(node)
        return super().visit(node)

    def check_name(self, node: Any, name: str | None, allow_magic_methods: bool = False) -> None:
        if name in _REVEALING_DUNDERS:
            self.error(node, f"`{name}` is not allowed.")

    def check_import_names(self, node: ast.ImportFrom | ast.Import) -> ast.AST:
        if isinstance(node, ast.ImportFrom) and node.level:
            self.error(node, "Relative imports are not allowed.")
        for alias in node.names:
            self.check_name(node, alias.name)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        self.check_name(node, node.id)
        if node.id in _DYNAMIC_CODE - self.own_names and isinstance(node.ctx, ast.Load):
            self.error(node, f"`{node.id}` is not allowed; parse the text instead, as with `ast`.")
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.check_name(node, node.attr)
        if node.attr in INSPECT_ATTRIBUTES:
            self.error(node, f"`{node.attr}` is not allowed.")
        return self.node_contents_visit(node)
