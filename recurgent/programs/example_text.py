"""Files of taught examples. They look like doctests, and are parsed and never run.

`classes` are the definitions of a declaration's records and enums, from `outlines.definition`.
"""

from __future__ import annotations

import ast
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import UsageError
from ..signatures.previews import cut
from . import class_text, layout, statements, value_text
from .class_text import is_name
from .program import function_name
from .records import FORMAT, Example
from .statements import LineError, Statement
from .value_reading import Reader, declared
from .value_text import naming_lines
from .value_writing import Writer

_HEADER = re.compile(
    r"\ufeff?(?:\s*+#[^\r\n]*+)*?\s*+#[ \t]*+Recurgent examples, format[ \t]*+([0-9]{1,9})",
    re.IGNORECASE,
)


class Written(NamedTuple):
    """One example of a file."""

    #: None if it is well-formed, but no longer fits the declared classes.
    example: Example | None
    #: Then why.
    unfit: str
    #: The call as one line, for messages.
    call: str
    #: Its lines, state included, counted from 0.
    lines: range


def write(method: str, example: Example, classes: Sequence[str]) -> str:
    """A whole file with this one example."""
    writer = Writer(declared(tuple(classes)), may_define=True)
    lines = _lines(writer, method, example)
    if writer.hides_standard_names:
        lines = _lines(writer, method, example)
    definitions = [f"{definition}\n" for definition in writer.definitions()]
    return "\n".join([f"# Recurgent examples, format {FORMAT}", *definitions, *lines, ""])


def _lines(writer: Writer, method: str, example: Example) -> list[str]:
    pieces = []
    for key, held in example.state.items():
        place = f"self.{key}" if is_name(key) else f"context[{key!r}]"
        pieces.append(
            writer.piece(held[0]).after(f"{place} = ") if held else layout.Piece(f"del {place}")
        )
    arguments = writer.arguments(example.args, example.kwargs.items())
    pieces.append(layout.bracketed(f"{_function(method)}(", arguments, ")"))
    prompted = [
        f"{'...' if index else '>>>'} {line}"
        for piece in pieces
        for index, line in enumerate(layout.lines(piece))
    ]
    return prompted + layout.lines(writer.piece(example.returns))


def _function(method: str) -> str:
    name = unicodedata.normalize("NFKC", function_name(method))
    return name if is_name(name) else "method"


def read(text: str, method: str, classes: Sequence[str]) -> list[Written]:
    """Raises ValueError, which names the line, and UsageError for a newer format."""
    header = _HEADER.match(text, 0, 10_000)
    if header and int(header[1]) > FORMAT:
        raise UsageError(
            f"The examples of {method} have format {header[1]}, and this Recurgent reads up to "
            f"{FORMAT}. Upgrade Recurgent, or use another `store`."
        )
    reader = Reader(declared(tuple(classes)))
    rest = _without_definitions(reader, [*statements.split(text)])
    return [_example(reader, method, first, rest) for first in rest]


def _without_definitions(reader: Reader, found: list[Statement]) -> Iterator[Statement]:
    """Hands each `class` statement to the reader, and yields the others."""
    at = 0
    while at < len(found):
        first, end = found[at], at + 1
        if first.has_prompt or not re.match(r"@|class\s", first.source):
            if first.source != "...":  # A doctest may close a statement with a line of dots.
                yield first
        else:
            while end < len(found) and not found[end].has_prompt:
                is_inside = len(found[end].indent) > len(first.indent)
                if not (is_inside or found[end - 1].source.startswith("@")):
                    break
                end += 1
            source = "\n".join(
                " " * (len(each.indent) > len(first.indent)) + each.source for each in found[at:end]
            )
            node = statements.parse(source, first.lines.start)
            with naming_lines(reader, first.lines.start):
                if not isinstance(node, ast.ClassDef):
                    raise ValueError("a class belongs here, and this is code")
                reader.define(class_text.read(node, reader.defined_value))
        at = end


def _example(reader: Reader, method: str, first: Statement, rest: Iterator[Statement]) -> Written:
    """The example that starts with `first`. Its other statements are taken from `rest`."""
    example, statement = Example([], {}, None), first
    reader.unfit = []
    while not _read_prompt(reader, method, statement, example):
        if (following := next(rest, None)) is None:
            raise LineError(statement.lines.start, f"no call of {_function(method)} follows it")
        statement = following
    result = next(rest, None)
    if result is None or result.has_prompt:
        cause = "the call has no result. Write that on the next line, even if it is None"
        raise LineError(statement.lines.start, cause)
    example.returns = value_text.read(reader, result)
    lines = range(first.lines.start, result.lines.stop)
    unfit = reader.unfit[0] if reader.unfit else ""
    return Written(None if unfit else example, unfit, _one_line(statement.typed), lines)


def _one_line(source: str) -> str:
    joined = "\n".join(filter(None, map(str.strip, source.removeprefix("self.").split("\n"))))
    return cut(re.sub(r"(?<=[(\[{])\n|,?\n(?=[)\]}])", "", joined).replace("\n", " "), 300)


def _read_prompt(reader: Reader, method: str, statement: Statement, example: Example) -> bool:
    """Adds a line of state or the call to the example, and tells whether it was the call."""
    name = _function(method)
    if not statement.has_prompt:
        raise LineError(statement.lines.start, f"a line such as `>>> {name}(...)` belongs here")
    node = statements.parse(statement.source, statement.lines.start)
    with naming_lines(reader, statement.lines.start):
        match node:
            case ast.Assign([place], value):
                example.state[_key(place)] = [reader.tree(value)]
                return False
            case ast.Delete([place]):
                example.state[_key(place)] = []
                return False
            case ast.Expr(ast.Await(ast.Call() as call) | (ast.Call() as call)):
                match call.func:
                    case ast.Name(called) | ast.Attribute(ast.Name("self"), called):
                        if called != name:
                            raise ValueError(f"it calls {called:.60}, and this file is for {name}")
                        example.args = [*map(reader.tree, call.args)]
                        example.kwargs = reader.keywords(call.keywords)
                        return True
        raise ValueError(
            f"this is code, and only `self.key = VALUE` or a call of {name} may be here"
        )


def _key(place: ast.expr) -> str:
    match place:
        case ast.Attribute(ast.Name("self"), key):
            return key
        case ast.Subscript(ast.Name("context"), ast.Constant(str(key))):
            return key
    raise ValueError("state is set as `self.key = VALUE` or `context['key'] = VALUE`")
