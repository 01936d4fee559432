"""`recurgent review`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import UsageError
from ..notices import show
from ..signatures.words import value_of
from . import options
from .agents import agent_for

FILE_LIMIT = 200_000_000


@options.with_settings("model", "budget", "store", "no_asks", "verbose", "debug", "read", "imports")
def review(
    target: Annotated[
        str, typer.Argument(help="A function or a typed agent as MODULE:NAME, or a role.")
    ],
    file: Annotated[Path, typer.Argument(help="A CSV file.")],
    column: Annotated[str, typer.Option(metavar="NAME", help="The heading of the items' column.")],
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The method, for an agent or a role.")
    ] = None,
    questions: Annotated[int, typer.Option(help="How many questions to put at most.")] = 5,
    programs: Annotated[int, typer.Option(help="How many programs to compare.")] = 5,
    *,
    settings: options.Chosen,
) -> None:
    """Find the doubtful results for a column of a CSV file, and settle them with a few questions.

    Each answer is taught, and the program that fits them all is stored.
    """
    from ..auditing import operations
    from ..auditing.asking import Person

    cells = _cells(file, column)
    agent = agent_for(target, settings)
    if not (method := method or agent._declaration.function):
        raise UsageError(f"Name the method of {target} with --method.")
    declared = agent._declaration.methods.get(method)
    first = declared and declared.first_parameter
    # A cell stays text unless the method declares that it takes something else.
    takes_text = not first or first.annotation in (first.empty, str, str | None, Any)
    items = [
        cell if takes_text or not first else value_of(cell, first.annotation) for _, cell in cells
    ]
    person: Any = Person(lambda index: f"Line {cells[index][0]}")
    report = operations.review(getattr(agent, method), items, person, questions, programs)
    show(f"\n{report.summary()}")
    if lines := [str(cells[index][0]) for index in report.suspects]:
        show(f"Lines in doubt: {', '.join(lines[:20])}{', ...' * (len(lines) > 20)}")


def _cells(file: Path, column: str) -> list[tuple[int, str]]:
    """The cells that are not empty, each with its line."""
    from ..storage import tables
    from ..storage.files import read_text

    try:
        cells = tables.column_in(read_text(file, FILE_LIMIT), column)
    except ValueError as error:
        raise UsageError(f"{file} cannot be reviewed: {error}") from None
    if not (filled := [(line, cell) for line, cell in cells if cell.strip()]):
        raise UsageError(f"The column {column!r} of {file} is empty.")
    return filled
