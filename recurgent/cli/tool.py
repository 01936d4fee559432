"""`recurgent tool`."""

from __future__ import annotations

import json
import sys
from typing import Annotated, Any

import typer

from ..errors import UsageError
from ..notices import inert
from ..storage.encoding import decode
from . import options, terminal
from .interrupts import raise_if_pressed

_INPUT_LIMIT = 64_000_000


@options.with_settings()
def tool(
    name: Annotated[str | None, typer.Argument(help="Without it, the tools are listed.")] = None,
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="One JSON object, or - for standard input.")
    ] = "{}",
    *,
    settings: options.Chosen,
) -> None:
    """Call one tool, or list them.

    The reply is printed as JSON. An error goes to standard error, as JSON too.
    """
    from ..tools import ToolError, context, formats
    from ..tools.groups import Catalog, find

    if name is None:
        _list(Catalog().entries)
        return
    try:
        with options.serving(name, settings):
            given = parsed_json(piped() if arguments == "-" else arguments)
            reply = find(context.tools(), name).reply(given, formats.default_level())
    except ToolError as error:
        raise_if_pressed()
        print(shown(error.to_dict()), file=sys.stderr)
        raise typer.Exit(1) from None
    print(shown(reply.data))
    if reply.is_failure:
        raise typer.Exit(1)


def _list(entries: dict[str, dict[str, Any]]) -> None:
    rows = (
        (name, entry["group"], first_sentence(entry["description"]))
        for name, entry in entries.items()
    )
    terminal.table(("tool", "group", "does"), rows)


def first_sentence(description: str) -> str:
    return " ".join(description.split()).partition(". ")[0].removesuffix(".")


def piped() -> str:
    """All of standard input, as text."""
    data = sys.stdin.buffer.read(_INPUT_LIMIT + 1)
    if len(data) > _INPUT_LIMIT:
        raise UsageError(f"The arguments are larger than {_INPUT_LIMIT:,} bytes.")
    try:
        return decode(data)
    except ValueError as error:
        raise UsageError(f"Standard input is not text: {error}.") from None


def parsed_json(text: str) -> Any:
    from ..tools import ToolError

    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ToolError(
            "INVALID_JSON",
            f"The arguments are not JSON: {error}.",
            recovery_suggestions=["""Quote one object for the shell: '{"name": "value"}'."""],
        ) from None


def shown(data: Any) -> str:
    """`data` as JSON, which is escaped to ASCII if it holds characters that steer a terminal."""
    text = json.dumps(data, indent=2, ensure_ascii=False, default=repr)
    return text if inert(text) == text else json.dumps(data, indent=2, default=repr)
