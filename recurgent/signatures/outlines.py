"""Types and signatures as source text. It is the same on every Python, since it names programs."""

from __future__ import annotations

import enum
import inspect
import types
import typing
from collections.abc import Iterable
from typing import Any

from ..sandbox.shared import data, record_types
from .previews import preview


def annotation(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(annotation, arguments))
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(literal, arguments))}]"
    if origin is typing.Annotated:
        return annotation(arguments[0])
    if origin is not None and arguments:
        return f"{annotation(origin)}[{', '.join(map(annotation, arguments))}]"
    if kind in (None, types.NoneType, Ellipsis):
        return "..." if kind is Ellipsis else "None"
    if isinstance(origin or kind, type):
        return data.title(origin or kind)
    return str(getattr(origin or kind, "__name__", "Any"))


def literal(value: Any) -> str:
    """Source for a constant, or `...` for a value that has none."""
    if isinstance(value, enum.Flag) and value.name not in type(value).__members__:
        return f"{type(value).__name__}({value.value})"
    if isinstance(value, enum.Enum):
        return preview(value)
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(literal, value))) + "}"
    text = repr(value)
    try:
        compile(text, "", "eval")
    except (SyntaxError, ValueError):
        return "..."
    return text


class Verbatim(str):
    """Text that a signature prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def signature(declared: inspect.Signature, is_method: bool = True) -> str:
    """The signature as source, such as `(self, x: int = 0) -> int`."""

    def spelled(value: Any, spell: Any) -> Any:
        return value if value is declared.empty else Verbatim(spell(value))

    parameters = [
        parameter.replace(
            annotation=spelled(parameter.annotation, annotation),
            default=spelled(parameter.default, literal),
        )
        for parameter in declared.parameters.values()
    ]
    returns = spelled(declared.return_annotation, annotation)
    rest = str(declared.replace(parameters=parameters, return_annotation=returns))[1:]
    return f"(self{', ' if parameters else ''}{rest}" if is_method else f"({rest}"


def classes_in(annotations: Iterable[Any]) -> list[Any]:
    """The records and enums that these annotations reach, each after those that it uses."""
    found: list[Any] = []
    seen: set[int] = set()

    def visit(kind: Any) -> None:
        for argument in typing.get_args(kind):
            visit(type(argument) if isinstance(argument, enum.Enum) else argument)
        if not isinstance(kind, type) or id(kind) in seen:
            return
        seen.add(id(kind))
        if record_types.is_record(kind) or record_types.is_typed_dict(kind):
            for field in record_types.fields_of(kind):
                visit(field.annotation)
            found.append(kind)
        elif issubclass(kind, enum.Enum):
            found.append(kind)

    for kind in annotations:
        visit(kind)
    return found


def definition(kind: Any) -> str:
    """The class as a program sees it: its fields or members, and no methods."""
    name = kind.__name__
    if issubclass(kind, enum.Enum):
        base = (
            "StrEnum" if issubclass(kind, str) else "IntEnum" if issubclass(kind, int) else "Enum"
        )
        head = f"class {name}({base}):"
        lines = [f"{key} = {literal(member.value)}" for key, member in kind.__members__.items()]
    else:
        base = "NamedTuple" if issubclass(kind, tuple) else "TypedDict"
        is_plain = issubclass(kind, tuple | dict)
        head = f"class {name}({base}):" if is_plain else f"@dataclass\nclass {name}:"
        lines = [
            f"{field.name}: {annotation(field.annotation)}"
            + ("" if field.default is record_types.NO_DEFAULT else f" = {_default(field.default)}")
            for field in record_types.fields_of(kind)
        ]
    return "\n    ".join([head, *(lines or ["pass"])])


def _default(value: Any) -> str:
    if type(value) in (list, dict, set):
        factory = f"lambda: {literal(value)}" if value else type(value).__name__
        return f"field(default_factory={factory})"
    return "..." if value is record_types.LEFT_TO_HOST else literal(value)


def docstring(text: str, indent: str = "    ") -> str:
    body = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"').replace("\0", "\\0")
    tail = "\n" if "\n" in body or body.endswith('"') else ""
    lines = f'"""{body}{tail}"""'.split("\n")
    return "\n".join(indent + line if line else line for line in lines)


def stub(name: str, member: Any) -> str:
    """A method's `def` line and the first line of its docstring."""
    try:
        parameters = str(inspect.signature(getattr(member, "__func__", member)))
    except (TypeError, ValueError):
        parameters = "(self, ...)"
    summary = (inspect.getdoc(member) or "").partition("\n")[0]
    return f"def {name}{parameters}:" + (f"\n{docstring(summary)}" if summary else " ...")
