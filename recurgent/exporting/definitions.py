"""Copies what an exported class needs from the caller's code, which itself imports Recurgent."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import enum
import graphlib
import inspect
import sys
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple, NewType, TypeVar

from ..admin.catalog import Listing
from ..errors import UsageError
from ..programs.program import PROVIDED, undefined_names
from ..runtime.agent import Agent
from ..runtime.internals import AgentInternals
from ..sandbox.shared import record_types, top_level
from ..signatures import outlines


class Definition(NamedTuple):
    """The source that defines one name in an exported module."""

    text: str
    is_import: bool = False


def scope_of(
    internals: AgentInternals, found: list[Listing], state: dict[str, Any]
) -> dict[str, Any]:
    """What the names in a class's declarations and programs stand for."""
    scope: dict[str, Any] = {}
    for kind in reversed(type(internals.agent).__mro__):
        if kind not in Agent.__mro__:
            scope |= scope_around(kind)
    annotations = [*internals.declaration.field_types.values(), *map(type, _within(state))]
    annotations += [*internals.codec.classes.known.values()]
    for method in {*internals.declaration.methods, *(each.method for each in found)}:
        annotations += internals.contract(method).classes
    scope |= internals.declaration.scope
    scope |= {kind.__name__: kind for kind in outlines.classes_in(annotations)}
    return {name: value for name, value in scope.items() if name not in PROVIDED}


def _within(state: dict[str, Any]) -> list[Any]:
    """The values, and whatever the collections among them hold."""
    found, seen = [*state.values()], set()
    for value in found:
        if type(value) in (list, tuple, set, dict) and id(value) not in seen:
            seen.add(id(value))
            found += [*value, *value.values()] if isinstance(value, dict) else value
    return found


def state_source(value: Any) -> str:
    """Source for a value of the state. Unlike `outlines.literal`, it covers nested records."""
    try:
        return outlines.literal(_spelled(value))
    except RecursionError:
        return "..."


def _spelled(value: Any) -> Any:
    """A value whose repr is source for this one."""
    kind = type(value)
    if kind is dict:
        return {_spelled(key): _spelled(item) for key, item in value.items()}
    if kind in (list, tuple, set):
        return kind(map(_spelled, value))
    if record_types.is_record(kind):
        if is_model := record_types.is_model(kind):
            fields = dict(value)
        else:
            fields = {name: getattr(value, name, None) for name in _parameters(kind)}
        given = ", ".join(f"{name}={_spelled(item)!r}" for name, item in fields.items())
        # A model skips validation: its validators have run, and it would ask for aliases.
        return outlines.Verbatim(f"{kind.__name__}{'.model_construct' * is_model}({given})")
    return outlines.Verbatim(outlines.literal(value)) if isinstance(value, enum.Enum) else value


def _parameters(kind: Any) -> list[str]:
    return getattr(kind, "_fields", None) or [f.name for f in dataclasses.fields(kind) if f.init]


def scope_around(definition: Any) -> dict[str, Any]:
    if not (inspect.isclass(definition) or inspect.isfunction(definition)):
        return {}
    module = sys.modules.get(definition.__module__)
    return {} if module is None or _is_installed(module) else dict(vars(module))


def needed(
    names: Iterable[str], scope: dict[str, Any], defined: Iterable[str] = ()
) -> dict[str, Definition]:
    """The caller's definitions of these names, and of the names that those use in turn."""
    found: dict[str, Definition] = {}
    waiting, seen = [(name, scope) for name in sorted(names)], {*defined, "Agent", "Refused", "ask"}
    for name, around in waiting:
        if name not in seen and name in around:
            seen.add(name)
            found[name], home = _definition(name, around[name])
            waiting += [(each, around | home) for each in sorted(undefined_names(found[name].text))]
    return found


def _definition(name: str, value: Any) -> tuple[Definition, dict[str, Any]]:
    """Code that defines `name` as `value`, and what the names in that code stand for."""

    def imported(start: str, original: str) -> Definition:
        return Definition(f"{start} {original}" + f" as {name}" * (original != name), True)

    if inspect.ismodule(value):
        return imported("import", value.__name__), {}
    for module, attribute in _public_homes(name, value):
        return imported(f"from {module} import", attribute), {}
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        for home in [*sys.modules.values()]:
            if text := _assignment(name, value, home):
                return Definition(text), vars(home)
    return Definition(_own_source(name, value)), scope_around(value)


def _assignment(name: str, value: Any, module: Any) -> str | None:
    """The line that assigns a constant, since its value may be a secret or have no literal."""
    if not inspect.ismodule(module) or vars(module).get(name, ...) is not value:
        return None
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        code = "" if _is_installed(module) else inspect.getsource(module)
        tree = ast.parse(code)
        match [node for node in tree.body if name in bound_names([node])]:
            case [ast.Assign() | ast.AnnAssign() as node] if name not in top_level.variables(tree):
                return ast.get_source_segment(code, node)
    return None


def _own_source(name: str, value: Any) -> str:
    if isinstance(value, TypeVar):
        terms = [repr(name), *map(outlines.annotation, value.__constraints__)]
        terms += [f"bound={outlines.annotation(value.__bound__)}"] if value.__bound__ else []
        return f"{name} = TypeVar({', '.join(terms)})"
    if isinstance(value, NewType):
        return f"{name} = NewType({name!r}, {outlines.annotation(value.__supertype__)})"
    if inspect.isclass(value) or inspect.isfunction(value):
        try:
            return _source(value)
        except (OSError, TypeError):
            if outlines.classes_in([value]):
                return outlines.definition(value)
    return member_source(name, value)


def member_source(name: str, member: Any) -> str:
    if isinstance(member, property):
        functions = [member.fget, member.fset, member.fdel]
    else:
        functions = [getattr(member, "func", getattr(member, "__func__", member))]
    try:
        if callable(functions[0]):
            return "\n\n".join(_source(function) for function in functions if function)
        if (text := state_source(member)) != "...":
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
        if hasattr(statement, "name"):
            names.add(statement.name)
            continue
        nodes = [*ast.walk(statement)]
        loops = (node.target for node in nodes if isinstance(node, ast.comprehension))
        local = {node for target in loops for node in ast.walk(target)}
        for node in nodes:
            match node:
                case ast.alias(name, other):
                    names.add((other or name).partition(".")[0])
                case ast.Name(name, ast.Store()) if node not in local:
                    names.add(name)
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
