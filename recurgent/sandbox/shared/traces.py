"""Tells from a program's code whether it may leave something behind in its worker's process."""

from __future__ import annotations

import ast
import functools
import re
import sys
from typing import NamedTuple

from . import syntax

# Modules whose purpose is the process's own settings, or that reach any other module.
_SETTINGS_MODULES = frozenset(
    {"atexit", "builtins", "copyreg", "ctypes", "faulthandler", "gc", "gettext", "importlib"}
    | {"locale", "logging", "resource", "signal", "tracemalloc", "unittest", "warnings"}
)
# The functions that change a setting, in whatever module.
_SETTING = re.compile(
    r"set(?!diff|xor).*|(register|unregister|install|add_|reset|enable|disable|__set|__del).*"
    r"|.*seed|tzset|putenv|unsetenv|umask|nice|field_size_limit|stack_size|init|use"
)
# The methods that change what a module holds, such as `os.environ`.
_CHANGING = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "update"}
)
_SEEDING = re.compile(r"seed|set_?state")
_GIVEN = frozenset({"self", "context", "args", "kwargs"})


class Traces(NamedTuple):
    """What a run of a program may leave behind."""

    #: A changed setting of the process, or a changed module or class.
    in_process: bool
    #: A seeded generator, by its own code.
    seeds: bool
    #: Whether it imports a package, which might seed one too.
    uses_packages: bool


@functools.lru_cache(maxsize=512)
def of(code: str) -> Traces:
    nodes = [*ast.walk(syntax.parse(code))]
    imported: dict[str, str] = {}
    modules, packages = set(), set()
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            package = (getattr(node, "module", None) or alias.name).partition(".")[0]
            packages.add(package)
            imported[alias.asname or alias.name.partition(".")[0]] = alias.name
            if isinstance(node, ast.Import):
                modules.add(alias.asname or package)
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {name.id for name in names if not isinstance(name.ctx, ast.Load)} | _GIVEN
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    lasting = {name.id for name in names} - own | imported.keys()
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], held) if _root(held) in imported:
                lasting.add(name)
    # A module that is passed or assigned as a whole can be changed under any other name.
    owners = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    in_process = (
        bool(packages & _SETTINGS_MODULES)
        or "*" in imported
        or any(name.id in modules - own and id(name) not in owners for name in names)
        or any(_changes(node, lasting, modules, imported) for node in nodes)
    )
    uses_packages = not packages <= sys.stdlib_module_names
    return Traces(in_process, in_process and bool(_SEEDING.search(code)), uses_packages)


def _changes(node: ast.AST, lasting: set[str], modules: set[str], imported: dict[str, str]) -> bool:
    match node:
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            return _root(node) in lasting
        case ast.Attribute(owner, name) if _root(node) in lasting - {"set", "dict", "list"}:
            is_function = getattr(owner, "id", None) in modules  # Such as `numpy.append`.
            return bool(_SETTING.fullmatch(name)) or (name in _CHANGING and not is_function)
        case ast.Call(ast.Name("setattr" | "delattr"), [target, *_]):
            return _root(target) in lasting
        case ast.Name(name):
            return name == "__import__" or bool(_SETTING.fullmatch(imported.get(name, "")))
    return False


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", None)
