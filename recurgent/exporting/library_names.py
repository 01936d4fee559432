"""Rewrites a program's uses of Recurgent, whose names mean something else outside the sandbox."""

from __future__ import annotations

import ast
from typing import Any

from ..programs import program as programs
from ..programs.program import PROVIDED, Program


def with_exported_names(program: Program, method: str) -> Program:
    """The program with no import of Recurgent, and with `_delegate` wherever it makes a child."""
    tree = ast.parse(program.code)
    aliases = {name: name for name in PROVIDED & programs.undefined_names(program.code)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            aliases |= {a.asname or a.name: a.name for a in node.names if _is_ours(node, a)}
    tree = ast.fix_missing_locations(_Renamer(aliases).visit(tree))
    is_same = ast.dump(tree) == ast.dump(program.tree)
    return program if is_same else programs.check(ast.unparse(tree), method)


def _is_ours(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    return getattr(node, "module", alias.name) == "recurgent"


class _Renamer(ast.NodeTransformer):
    """Replaces each name that `aliases` has by what it stands for."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self._aliases = aliases

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> Any:
        node.names = [alias for alias in node.names if not _is_ours(node, alias)]
        return node if node.names else ast.Pass() if node.col_offset else None

    visit_ImportFrom = visit_Import

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.Name(self._aliases.get(node.id, node.id), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        match node:
            case ast.Attribute(ast.Name("recurgent"), name):
                return ast.Name(name, node.ctx)
            case ast.Attribute(ast.Name("Agent"), "for_") | ast.Attribute(
                ast.Name("self"), "delegate"
            ):
                return ast.Name("_delegate", node.ctx)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        is_library = "Agent" in self._aliases.values() or "recurgent" in self._aliases.values()
        if is_library and ast.unparse(node.func) == "Agent":
            node.func = ast.Name("_delegate", ast.Load())
        return node
