"""Tables and code for a terminal. The text in them came from users and models, so it is inert."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..notices import inert

# Output to a pipe gets this width, so that no line is wrapped.
_UNLIMITED_WIDTH = 10_000


def console() -> Console:
    screen = Console(highlight=False)
    return screen if screen.is_terminal else Console(highlight=False, width=_UNLIMITED_WIDTH)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    grid = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(inert(cell)) for cell in row))
    screen = console()
    with screen.capture() as drawn:
        screen.print(grid)
    print(*map(str.rstrip, drawn.get().splitlines()), sep="\n")


def code(text: str, language: str = "python") -> None:
    from rich.syntax import Syntax

    screen = console()
    if screen.is_terminal:
        screen.print(Syntax(inert(text), language, theme="ansi_dark", word_wrap=True))
    else:
        print(inert(text))
