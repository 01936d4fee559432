"""Values as Python source, which is parsed and never run.

`classes` are the definitions of a declaration's records and enums, from `outlines.definition`.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Sequence

from ..sandbox.shared.wire import Tree
from . import layout, statements
from .statements import LineError
from .value_reading import Reader, declared
from .value_writing import Writer


def source(tree: Tree, classes: Sequence[str] = ()) -> str:
    """The value as one expression, over several lines if it is long."""
    return "\n".join(layout.lines(Writer(declared(tuple(classes)), may_define=False).piece(tree)))


def tree(text: str, classes: Sequence[str] = (), beside: Tree = None) -> Tree:
    """Raises ValueError if the text is not one value, or if that does not fit `classes`.

    The text may also name the classes that occur in the tree `beside`.
    """
    reader, found = Reader(declared(tuple(classes))), [*statements.split(text)]
    if len(found) != 1 or found[0].has_prompt:
        raise LineError(found[-1].lines.start if found else 0, "one value belongs here")
    writer = Writer(declared(tuple(classes)), may_define=True)
    writer.piece(beside)
    for definition in writer.defined.values():
        reader.define(definition)
    value = read(reader, found[0])
    if reader.unfit:
        raise ValueError(reader.unfit[0])
    return value


def read(reader: Reader, statement: statements.Statement) -> Tree:
    """The value that the statement consists of. Raises LineError."""
    node = statements.parse(statement.source, statement.lines.start)
    with naming_lines(reader, statement.lines.start):
        if not isinstance(node, ast.Expr):
            raise ValueError("a value belongs here, and this is code")
        return reader.tree(node.value)


@contextlib.contextmanager
def naming_lines(reader: Reader, first: int) -> Iterator[None]:
    """Gives the reader's errors their line, for a statement that starts at the line `first`."""
    reader.line = 0
    try:
        yield
    except ValueError as error:
        raise LineError(first + reader.line, str(error)) from None
    except RecursionError:
        raise LineError(first, "it is nested too deeply") from None
