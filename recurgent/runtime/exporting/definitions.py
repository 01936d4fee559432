"""Copies what an exported class needs from the caller's code, which itself imports Recurgent."""

from __future__ import annotations

import ast
import enum
import graphlib
import inspect
import sys
import textwrap
from typing import Any, NewType, TypeVar

from ...errors import UsageError
from .. import outlines
from ..agent import Agent
from ..catalog import Listing
from ..core import Core
from ..program import PROVIDED


def scope_of(core: Core, found: list[Listing], state: dict[str, Any]) -> dict[str, Any]:
    """What the names in a class's declarations and programs stand for."""
    scope: dict[str, Any] = {}
    for kind in reversed(type(core.agent).__mro__):
        if kind not in Agent.__mro__:
            scope |= scope_around(kind)
    annotations = [*core.declaration.field_types.values(), *map(type, _within(state))]
    annotations += [*core.codec.classes.known.values()]
    for method in {*core.declaration.methods, *(each.shelf.key.method for each in found)}:
        annotations += core.contract(method).classes
    scope |= core.declaration.scope
    scope |= {kind.__name__: kind for kind in outlines.classes_in(annotations)}
    return {name: value for name, value in scope.items() if name not in PROVIDED}


def _within(state: dict[str, Any]) -> list[Any]:
    """The values, and the items of those that are collections."""
    found = [*state.values()]
    for value in state.values():
        if type(value) in (list, tuple, dict):
            found += [*value, *value.values()] if isinstance(value, dict) else value
    return found


def state_source(value: Any) -> str:
    """As `outlines.literal`, which gives up on a collection that holds members of an enum."""

    def spelled(item: Any) -> Any:
        return outlines.Verbatim(outlines.literal(item)) if isinstance(item, enum.Enum) else item

    if type(value) is dict:
        value = {spelled(key): spelled(item) for key, item in value.items()}
    elif type(value) in (list, tuple):
        value = type(value)(map(spelled, value))
    return outlines.literal(value)


def scope_around(definition: Any) -> dict[str, Any]:
    if not (inspect.isclass(definition) or inspect.isfunction(definition)):
        return {}
    module = sys.modules.get(definition.__module__)
    return {} if module is None or _is_installed(module) else dict(vars(module))


def source(name: str, value: Any) -> tuple[str, bool]:
    """Code that defines `name` as `value`, and whether it is an import."""
    if inspect.ismodule(value):
        return f"import {value.__name__}" + ("" if value.__name__ == name else f" as {name}"), True
    for module, attribute in _public_homes(name, value):
        return f"from {module} import {attribute}" + (
            "" if attribute == name else f" as {name}"
        ), True
    if isinstance(value, TypeVar):
        terms = [repr(name), *map(outlines.annotation, value.__constraints__)]
        terms += [f"bound={outlines.annotation(value.__bound__)}"] if value.__bound__ else []
        return f"{name} = TypeVar({', '.join(terms)})", False
    if isinstance(value, NewType):
        return f"{name} = NewType({name!r}, {outlines.annotation(value.__supertype__)})", False
    if inspect.isclass(value) or inspect.isfunction(value):
        try:
            return _source(value), False
        except (OSError, TypeError):
            if outlines.classes_in([value]):
                return outlines.definition(value), False
    return member_source(name, value), False


def member_source(name: str, member: Any) -> str:
    if isinstance(member, property):
        functions = [member.fget, member.fset, member.fdel]
    else:
        functions = [getattr(member, "func", getattr(member, "__func__", member))]
    try:
        if callable(functions[0]):
            return "\n\n".join(_source(function) for function in functions if function)
        if (text := outlines.literal(member)) != "...":
            return f"{name} = {text}"
    except (OSError, TypeError):
        pass
    raise UsageError(f"`{name}` cannot be exported: its source is not to be found.")


def in_order(parts: list[str]) -> list[str]:
    """Each definition after those that it mentions, as far as they do not form a cycle."""
    trees = {part: ast.parse(part) for part in parts[:-1]}
    homes = {name: part for part, tree in trees.items() for name in bound_names(tree.body)}
    needs = {
        part: {homes.get(getattr(node, "id", ""), part) for node in ast.walk(tree)} - {part}
        for part, tree in trees.items()
    }
    try:
        return [*graphlib.TopologicalSorter(needs).static_order(), parts[-1]]
    except graphlib.CycleError:
        return parts


def bound_names(statements: list[ast.stmt]) -> set[str]:
    names = set()
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names |= {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        elif hasattr(statement, "name"):
            names.add(statement.name)
        else:
            stores = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            names |= {node.id for node in stores if isinstance(node.ctx, ast.Store)}
    return names


def _source(definition: Any) -> str:
    return textwrap.dedent(inspect.getsource(definition)).rstrip()


def _public_homes(name: str, value: Any) -> list[tuple[str, str]]:
    """Where an installed package offers `value`, the shortest way first."""
    path = str(getattr(value, "__module__", "") or "").split(".")
    attribute = getattr(value, "__name__", name)
    modules = [sys.modules.get(".".join(path[: end + 1])) for end in range(len(path))]
    return [
        (module.__name__, attribute)
        for module in modules
        if module and _is_installed(module) and getattr(module, attribute, None) is value
    ]


def _is_installed(module: Any) -> bool:
    package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None) or ""
    in_library = package in sys.stdlib_module_names or package == "recurgent"
    return in_library or "-packages" in file
