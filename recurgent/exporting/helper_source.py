"""The source of the definitions in `helpers/`, for the exports that need them."""

from __future__ import annotations

import ast
import functools
import re
from importlib import resources

from .definitions import Definition, bound_names

#: Where Recurgent is installed, its callers' `except recurgent.Refused` goes on working.
_REFUSED = '''\
try:
    from recurgent import Refused
except ImportError:

    class Refused(Exception):
        """A deliberate no."""'''


@functools.cache
def helpers() -> dict[str, Definition]:
    """Each helper, and each import that one needs, by the name that it binds."""
    found = {
        name: Definition(f"from recurgent import {name}", True)
        for name in ("RecurgentError", "UsageError", "ExecutionError", "ContractViolationError")
    }
    found["Refused"] = Definition(_REFUSED)
    folder = resources.files(__package__) / "helpers"
    for file in sorted(folder.iterdir(), key=lambda each: each.name):
        code = file.read_text("utf-8") if file.name.endswith(".py") else ""
        for node in ast.parse(code).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(each.lineno for each in [node, *node.decorator_list])
                text = "\n".join(code.split("\n")[first - 1 : node.end_lineno])
                found[node.name] = Definition(re.sub(r"  # (type: ignore|noqa).*", "", text))
            elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                for alias in [*node.names]:
                    node.names = [alias]
                    found[bound_names([node]).pop()] = Definition(ast.unparse(node), True)
    return found
