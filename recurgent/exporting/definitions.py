"""Copies what an exported class needs from the caller's code, which itself imports Recurgent."""

from __future__ import annotations

import ast
import contextlib
import enum
import graphlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, NewType, TypeVar, get_type_hints

from ..admin.catalog import Listing
from ..errors import UsageError
from ..programs.program import PROVIDED, undefined_names
from ..runtime.agent import Agent
from ..runtime.host_tools.marking import ReadOnly
from ..runtime.internals import AgentInternals
from ..sandbox.shared import record_types, top_level
from ..signatures import outlines
from .spelling import (
    NoSource,
    Speller,
    Written,
    is_installed,
    public_homes,
    source_of,
    with_plain_dates,
)

WAY_OUT = "Define that in a file, at the top level, under a name of its own."
_ASSIGNMENTS = ("Assign", "AnnAssign", "TypeAlias")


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
    if function := internals.declaration.methods.get(internals.declaration.function):
        scope |= function.function.__globals__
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


def scope_around(definition: Any) -> dict[str, Any]:
    """The names of the module that defines a class or a function of the caller's."""
    if not (inspect.isclass(definition) or inspect.isfunction(definition)):
        return {}
    module = sys.modules.get(definition.__module__)
    if module and is_installed(module):
        return {}
    own = getattr(inspect.unwrap(definition), "__globals__", None)
    return dict(own or (vars(module) if module else {}))


def needed(
    names: Iterable[str], scope: dict[str, Any], defined: Iterable[str] = ()
) -> dict[str, Definition]:
    """The caller's definitions of these names, and of the names that those use in turn."""
    found: dict[str, Definition] = {}
    values: dict[str, Any] = {}
    waiting, skipped = [(name, scope) for name in sorted(names)], {*defined}
    for name, around in waiting:
        if name in skipped or name not in around:
            continue
        if name in PROVIDED and getattr(around[name], "__module__", "").startswith("recurgent."):
            continue  # The export has its own `ask` and `Refused`.
        claim(values, name, around[name])
        if name not in found:
            found[name], home = _definition(name, around[name])
            waiting += [(each, around | home) for each in sorted(names_in(found[name].text))]
    return found


def claim(values: dict[str, Any], name: str, value: Any) -> None:
    """An export is one module, in which a name can stand for only one thing."""
    earlier = values.setdefault(name, value)
    if earlier is not value and not (type(earlier) is type(value) and repr(earlier) == repr(value)):
        raise UsageError(
            f"The class uses two different things named `{name}`, and an export is one module. "
            "Rename one of them."
        )


def names_in(code: str) -> set[str]:
    """The names that the code needs, including those in annotations that are written as text."""
    annotations = annotations_in(ast.parse(code))
    quoted = {name for each in annotations for name in _quoted_names(each)}
    return {*undefined_names(code), *quoted}


def _quoted_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Constant(str(text)):
            with contextlib.suppress(SyntaxError, ValueError):
                yield from undefined_names(text)
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([kind, *_])):
            yield from _quoted_names(kind)
        case ast.Subscript(owner) if ast.unparse(owner).endswith("Literal"):
            pass
        case ast.Subscript() | ast.Tuple() | ast.BinOp():
            for inner in ast.iter_child_nodes(node):
                yield from _quoted_names(inner)


def annotations_in(tree: ast.AST) -> list[ast.expr]:
    found = (getattr(n, "annotation", None) or getattr(n, "returns", None) for n in ast.walk(tree))
    return [*filter(None, found)]


def _definition(name: str, value: Any) -> tuple[Definition, dict[str, Any]]:
    """Code that defines `name` as `value`, and what the names in that code stand for."""

    def imported(start: str, original: str) -> Definition:
        return Definition(f"{start} {original}" + f" as {name}" * (original != name), True)

    value = value.__wrapped__ if isinstance(value, ReadOnly) else value
    if isinstance(value, Written):
        return Definition(value.text, value.text.startswith("from ")), value.home
    if inspect.ismodule(value):
        return imported("import", value.__name__), {}
    for module, attribute in public_homes(name, value):
        return imported(f"from {module} import", attribute), {}
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        for home in [*sys.modules.values()]:
            if text := _assignment(name, value, home):
                return Definition(text), vars(home)
    speller = Speller(scope_around(value))
    try:
        return Definition(_own_source(name, value, speller)), speller.scope
    except NoSource as error:
        raise UsageError(f"`{name}` cannot be exported, because of {error}. {WAY_OUT}") from None


def _assignment(name: str, value: Any, module: Any) -> str | None:
    """The line that assigns a constant, since its value may be a secret or have no literal."""
    if not inspect.ismodule(module) or vars(module).get(name, ...) is not value:
        return None
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        code = "" if is_installed(module) else inspect.getsource(module)
        tree = ast.parse(code)
        match [node for node in tree.body if name in bound_names([node])]:
            case [node] if type(node).__name__ in _ASSIGNMENTS and (
                name not in top_level.variables(tree)
            ):
                return ast.get_source_segment(code, node)
    return None


def _own_source(name: str, value: Any, speller: Speller) -> str:
    spell = speller.annotation
    if isinstance(value, TypeVar):
        terms = [repr(name), *map(spell, value.__constraints__)]
        terms += [f"bound={spell(value.__bound__)}"] if value.__bound__ else []
        return f"{name} = TypeVar({', '.join(terms)})"
    if isinstance(value, NewType):
        return f"{name} = NewType({name!r}, {spell(value.__supertype__)})"
    if type(value).__name__ == "TypeAliasType":
        return f"{name} = {speller.name(type(value))}({name!r}, {spell(value.__value__)})"
    if inspect.isclass(value) or inspect.isfunction(value):
        if value.__name__ != name and value.__name__.isidentifier():
            return f"{name} = {speller.value(value)}"
        with contextlib.suppress(OSError, TypeError):
            if inspect.isclass(value) or not (value.__closure__ or value.__name__ != name):
                return source_of(value)
        if outlines.classes_in([value]):
            return _from_fields(value, speller)
        if inspect.isclass(value):
            raise NoSource("its source, which is not to be found")
    return f"{name} = {speller.value(value)}"


def _from_fields(kind: Any, speller: Speller) -> str:
    """A class that has no source, as in a REPL, from its fields and their limits."""
    if hasattr(kind, "_wire_name") or issubclass(kind, enum.Enum):
        return with_plain_dates(outlines.definition(kind))
    known = getattr(kind, "__pydantic_decorators__", None)
    has_validators = known and (known.field_validators or known.model_validators)
    if has_validators or hasattr(kind, "__post_init__"):
        raise NoSource("its validators, whose source is not to be found")
    if record_types.is_model(kind):
        import pydantic

        head = f"class {kind.__name__}({speller.name(pydantic.BaseModel)}):"
        lines = [f"model_config = {speller.value(kind.model_config)}"] * bool(kind.model_config)
        for name, field in kind.model_fields.items():
            lines.append(f"{name}: {speller.limited(field.annotation, [field])}")
            if field.default_factory:
                factory = speller.value(field.default_factory)
                lines[-1] += f" = {speller.name(pydantic.Field)}(default_factory={factory})"
            elif not field.is_required():
                lines[-1] += f" = {speller.value(field.default)}"
        return "\n    ".join([head, *(lines or ["pass"])])
    tree, hints = ast.parse(with_plain_dates(outlines.definition(kind))), {}
    with contextlib.suppress(NameError):
        hints = get_type_hints(kind, include_extras=True)
    for node in ast.walk(tree):
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in hints:
            node.annotation = ast.Name(speller.annotation(hints[name]))
    return ast.unparse(tree)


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
            names.add(getattr(statement.name, "id", statement.name))  # As in `type Name = ...`.
            continue
        nodes = [*ast.walk(statement)]
        names.update(node.name for node in nodes if isinstance(node, ast.ClassDef))
        loops = (node.target for node in nodes if isinstance(node, ast.comprehension))
        local = {node for target in loops for node in ast.walk(target)}
        for node in nodes:
            match node:
                case ast.alias(name, other):
                    names.add((other or name).partition(".")[0])
                case ast.Name(name, ast.Store()) if node not in local:
                    names.add(name)
    return names
