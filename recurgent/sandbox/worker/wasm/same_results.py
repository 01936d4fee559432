"""Adapts the programs that would otherwise give another result here, with no error."""

from __future__ import annotations

import ast
import re

from ...shared.grants import beyond_wasm

_MAXSIZE = 2**63 - 1
_LOCAL_TIME_IN_SQL = re.compile(r",\s*'(localtime|utc)'\s*[,)]", re.IGNORECASE)


class _WideMaxsize(ast.NodeTransformer):
    """Programs use `sys.maxsize` for infinity, and with 32 bits it is only two billion."""

    def __init__(self, spellings: set[str]) -> None:
        self._spellings = spellings

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(_, "field_size_limit") | ast.Name("field_size_limit")):
                return node
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ast.Name(), ctx=ast.Load()):
                if ast.unparse(node) in self._spellings:
                    return ast.copy_location(ast.Constant(_MAXSIZE), node)
        return self.generic_visit(node)


def adapt(tree: ast.Module) -> None:
    spellings, uses_sqlite, has_local_time = set(), False, False
    for node in ast.walk(tree):
        match node:
            case ast.alias("sys", name):
                spellings.add(f"{name or 'sys'}.maxsize")
            case ast.ImportFrom("sys", names):
                spellings |= {each.asname or each.name for each in names if each.name == "maxsize"}
            case ast.alias("sqlite3") | ast.ImportFrom("sqlite3"):
                uses_sqlite = True
            case ast.Constant(str(text)) if _LOCAL_TIME_IN_SQL.search(text):
                has_local_time = True
    if uses_sqlite and has_local_time:  # This build of SQLite would answer NULL.
        raise beyond_wasm("convert a local time in SQL", "Have the program use `datetime`")
    if spellings:
        _WideMaxsize(spellings).visit(tree)
