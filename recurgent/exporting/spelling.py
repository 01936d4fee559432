"""Values and annotations as source that makes them again, with their limits and validators."""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import dataclasses
import datetime
import enum
import functools
import inspect
import itertools
import math
import pathlib
import re
import sys
import textwrap
import types
import typing
from typing import Any, NamedTuple

from ..programs.program import undefined_names
from ..runtime.agent import Agent
from ..sandbox.shared import record_types
from ..signatures import outlines
from ..storage.redaction import Redactor

_FIELD_OPTIONS = (
    *("alias", "validation_alias", "serialization_alias", "description", "discriminator"),
    *("frozen", "validate_default"),
)


class NoSource(Exception):
    """A value cannot be written as source. The message names it."""


class Written(NamedTuple):
    """In a scope, stands for a value whose definition has been written out already."""

    text: str
    #: What the names in the text stand for.
    home: dict[str, Any]


class Speller:
    """Writes source, and adds what each name in it stands for to `scope`."""

    def __init__(self, scope: dict[str, Any], exported: type | None = None) -> None:
        self.scope, self._exported = scope, exported

    def annotation(self, kind: Any) -> str:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin in (typing.Union, types.UnionType):
            return " | ".join(map(self.annotation, arguments))
        if origin is typing.Literal:
            return f"{self.name(origin)}[{', '.join(map(self.value, arguments))}]"
        if origin is typing.Annotated:
            return self.limited(arguments[0], arguments[1:])
        if origin is not None and (arguments or kind == tuple[()]):
            inner = ", ".join(map(self.annotation, arguments)) or "()"
            return f"{self.annotation(origin)}[{inner}]"
        if isinstance(kind, list):
            return f"[{', '.join(map(self.annotation, kind))}]"
        if kind in (None, types.NoneType, Ellipsis):
            return outlines.annotation(kind)
        if isinstance(kind, typing.ForwardRef | str):
            return repr(getattr(kind, "__forward_arg__", kind))
        if isinstance(kind, type) and issubclass(kind, Agent):
            # An export is no Agent, and must be taken wherever its agent was.
            return kind.__name__ if kind is self._exported else self.name(Any)
        if generic := getattr(kind, "__pydantic_generic_metadata__", {}).get("origin"):
            given = map(self.annotation, kind.__pydantic_generic_metadata__["args"])
            return f"{self.name(generic)}[{', '.join(given)}]"
        return self.name(origin or kind)

    def limited(self, kind: Any, metadata: Any) -> str:
        """The type within `Annotated`, if pydantic would act on any of the metadata."""
        try:
            limits = [text for each in metadata for text in self._limits(each)]
        except NoSource:
            whole = typing.Annotated[kind, *metadata]
            if alias := next((n for n, v in self.scope.items() if _is_alias(v, whole)), None):
                return alias
            raise
        inner = self.annotation(kind)
        return f"{self.name(typing.Annotated)}[{', '.join([inner, *limits])}]" if limits else inner

    def _limits(self, item: Any) -> list[str]:
        import annotated_types
        import pydantic

        field = self.name(pydantic.Field)
        if isinstance(item, pydantic.fields.FieldInfo):
            options = {name: getattr(item, name) for name in _FIELD_OPTIONS}
            given = self._keywords({name: v for name, v in options.items() if v is not None})
            limits = [text for each in item.metadata for text in self._limits(each)]
            return [*limits, *[f"{field}({given})"] * bool(given)]
        if type(item).__name__ == "_PydanticGeneralMetadata":
            return [f"{field}({self._keywords(vars(item))})"]
        if type(item) in (annotated_types.MinLen, annotated_types.MaxLen) or (
            type(item).__name__ in ("Gt", "Ge", "Lt", "Le", "MultipleOf")
        ):
            [name] = [each.name for each in dataclasses.fields(item)]
            return [f"{field}({name}={self.value(getattr(item, name))})"]
        is_known = type(item).__module__.startswith(("pydantic", "annotated_types"))
        acts = hasattr(item, "__get_pydantic_core_schema__") or isinstance(
            item, annotated_types.GroupedMetadata | annotated_types.BaseMetadata
        )
        return [self.value(item)] if is_known or acts else []

    def value(self, value: Any) -> str:
        try:
            return self._value(value)
        except RecursionError:
            raise NoSource("a value that contains itself") from None

    def _value(self, value: Any) -> str:
        kind, spell = type(value), self._value
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind in (str, int, float, bool, bytes, types.NoneType):
            return repr(value)
        if kind is dict:
            return "{" + ", ".join(f"{spell(k)}: {spell(v)}" for k, v in value.items()) + "}"
        if kind in (list, tuple):
            return repr(kind(outlines.Verbatim(spell(item)) for item in value))
        if kind in (set, frozenset):
            items = "{" + ", ".join(sorted(map(spell, value))) + "}" if value else ""
            return items if items and kind is set else f"{kind.__name__}({items})"
        if isinstance(value, enum.Enum):
            is_named = str(value.name).isidentifier() and value.name in kind.__members__
            return self.name(kind) + (f".{value.name}" if is_named else f"({spell(value.value)})")
        if record_types.is_type(value):
            return self.annotation(value)
        if call := _as_call(value):
            function, args, kwargs = call
            given = [*map(spell, args), self._keywords(kwargs)]
            return f"{spell(function)}({', '.join(filter(None, given))})"
        if inspect.isroutine(value):
            return self._function(value)
        if public_homes("", value):
            return self.name(value)
        return self._by_repr(value)

    def _by_repr(self, value: Any) -> str:
        kind, text = type(value), outlines.literal(value)
        if kind.__module__ in ("datetime", "zoneinfo") and text != "...":
            self.scope.setdefault("dt", datetime)
            return with_plain_dates(text)
        if text.startswith(f"{kind.__name__}(") and undefined_names(text) <= {kind.__name__}:
            return self.name(kind) + text.removeprefix(kind.__name__)
        if kind is complex:
            return text
        raise NoSource(f"a value of type {kind.__name__}")

    def _keywords(self, values: dict[str, Any]) -> str:
        return ", ".join(
            f"{name}={self._value(v)}" if name.isidentifier() else f"**{self._value({name: v})}"
            for name, v in values.items()
        )

    def name(self, value: Any) -> str:
        """What a class, a function or a special form is called in the export."""
        name = getattr(value, "__name__", "")
        if getattr(builtins, name, None) is value:
            return name
        if value is datetime.datetime:
            self.scope.setdefault("dt", datetime)
            return "dt.datetime"
        is_free = name.isidentifier() and not hasattr(builtins, name)
        if is_free and self.scope.setdefault(name, value) is value:
            return name
        alias = getattr(typing, name, None)  # Such as `typing.Iterable`.
        if is_free and self.scope[name] is alias and typing.get_origin(alias) is value:
            return name
        for module, attribute in public_homes(name, value):
            return self._define(attribute, f"from {module} import {attribute} as ", "", {})
        raise NoSource(f"`{name or value}`, whose name also stands for something else")

    def _define(self, stem: str, start: str, end: str, home: dict[str, Any]) -> str:
        """Write a definition whose name, between `start` and `end`, is one that is not taken."""
        for name in (f"_{stem}_{number}" for number in itertools.count(1)):
            earlier = self.scope.setdefault(name, Written(start + name + end, home))
            if isinstance(earlier, Written) and earlier.text == start + name + end:
                break
        return name

    def _function(self, function: Any) -> str:
        name: str = function.__name__
        if public_homes(name, function):
            return self.name(function)
        owner = getattr(function, "__objclass__", getattr(function, "__self__", None))
        if owner is not None:
            return f"{self._value(owner)}.{name}"
        if not inspect.isfunction(function):
            raise NoSource(f"`{name}`")
        text, cells = _function_source(function), inspect.getclosurevars(function).nonlocals
        is_lambda = name == "<lambda>"
        if is_lambda and not cells and not undefined_names(text):
            return text
        with contextlib.suppress(NoSource):
            if not (cells or is_lambda):
                return self.name(function)
        # Each closure keeps its own values, so a function makes it.
        home, lines = dict(function.__globals__), list[str]()
        for key, value in cells.items():
            if Redactor().hides(value, key):
                raise NoSource(f"`{name}`, which holds the secret `{key}`")
            lines += [f"{key} = {Speller(home).value(value)}"] if value is not function else []
        lines += [f"return {text}"] if is_lambda else [text, f"return {name}"]
        maker: Any = ast.parse("def _(): pass").body[0]
        maker.body = ast.parse("\n".join(lines)).body
        return self._define("make", "def ", ast.unparse(maker).removeprefix("def _"), home) + "()"


def _is_alias(value: Any, annotation: Any) -> bool:
    return typing.get_origin(value) is typing.Annotated and value == annotation


def _as_call(value: Any) -> tuple[Any, list[Any], dict[str, Any]] | None:
    """The function and the arguments that make an object."""
    kind = type(value)
    if kind is collections.defaultdict:
        return kind, [value.default_factory, dict(value)], {}
    if kind in (collections.Counter, collections.OrderedDict):
        return kind, [dict(value)], {}
    if kind is collections.deque:
        return kind, [[*value], value.maxlen], {}
    if kind is functools.partial:
        return kind, [value.func, *value.args], value.keywords
    if kind is re.Pattern:
        return re.compile, [value.pattern, value.flags], {}
    if kind is types.SimpleNamespace:
        return kind, [], vars(value)
    if isinstance(value, pathlib.Path):
        return pathlib.Path, [str(value)], {}
    if not record_types.is_record(kind):
        return None
    if record_types.is_model(kind):
        # A model skips validation: its validators have run, and it would ask for aliases.
        return kind.model_construct, [], dict(value)
    if issubclass(kind, tuple):
        return kind, [], value._asdict()
    given = [(each, getattr(value, each.name, None)) for each in dataclasses.fields(kind)]
    return kind, [], {each.name: v for each, v in given if each.init and v is not each.default}


def _function_source(function: types.FunctionType) -> str:
    code = function.__code__
    try:
        if code.co_name != "<lambda>":
            return source_of(function)
        tree = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError):
        raise NoSource(f"`{function.__name__}`, whose source is not to be found") from None
    # One line can hold several lambdas, which only the places of their instructions tell apart.
    places = {(row, start, last, end) for row, last, start, end in code.co_positions()}
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
    ]
    own = [node for node in found if places & {*map(_place, ast.walk(node.body))}]
    if not (own or len(found) == 1):
        raise NoSource("a lambda that cannot be told from the others on its line")
    return ast.unparse((own or found)[0])


def _place(node: ast.AST) -> tuple[Any, ...]:
    names = ("lineno", "col_offset", "end_lineno", "end_col_offset")
    return tuple(getattr(node, name, -1) for name in names)


def source_of(definition: Any) -> str:
    return textwrap.dedent(inspect.getsource(definition)).rstrip()


def with_plain_dates(outline: str) -> str:
    """`datetime` is a class in our annotations and a module in a repr: spell both through `dt`."""
    tree = ast.parse(outline if outline[-1] != ":" else f"{outline} ...")
    modules = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    fields = {id(node.target) for node in ast.walk(tree) if isinstance(node, ast.AnnAssign)}
    names = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and node.id == "datetime" and id(node) not in fields
    ]
    lines = outline.encode().split(b"\n")
    for node in sorted(names, key=lambda node: -node.col_offset):
        line, spelling = lines[node.lineno - 1], b"dt" if id(node) in modules else b"dt.datetime"
        lines[node.lineno - 1] = line[: node.col_offset] + spelling + line[node.end_col_offset :]
    return b"\n".join(lines).decode()


def public_homes(name: str, value: Any) -> list[tuple[str, str]]:
    """Where an installed package offers `value`, the shortest way first."""
    path = str(getattr(value, "__module__", "") or "").split(".")
    attribute = getattr(value, "__name__", name)
    modules = [sys.modules.get(".".join(path[: end + 1])) for end in range(len(path))]
    return [
        (module.__name__, attribute)
        for module in modules
        if module and is_installed(module) and getattr(module, attribute, None) is value
    ]


def is_installed(module: Any) -> bool:
    package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None) or ""
    in_library = package in sys.stdlib_module_names or package == "recurgent"
    return in_library or "-packages" in file
