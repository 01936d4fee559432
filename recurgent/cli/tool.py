"""`recurgent tool`."""

from __future__ import annotations

import contextlib
import json
import sys
from typing import Annotated, Any

import typer

from ..errors import UsageError
from ..notices import Progress, inert
from ..storage.files import decode
from . import options

_INPUT_LIMIT = 64_000_000


def tool(
    name: Annotated[str | None, typer.Argument(help="Without it, the tools are listed.")] = None,
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="One JSON object, or - for standard input.")
    ] = "{}",
    model: options.Model = None,
    budget: options.Budget = None,
    store: options.Store = None,
    frozen: options.Frozen = False,
    verbose: options.Verbose = False,
    read: options.Read = None,
    write: options.Write = None,
    hosts: options.Hosts = None,
    imports: options.Imports = None,
) -> None:
    """Call a tool and print its reply as JSON. An error goes to standard error, as JSON too."""
    from ..tools import ToolError, context, formats
    from ..tools.groups import Catalog, find

    catalog = Catalog()
    if name is None:
        _list(catalog.entries)
        return
    grants = options.given(read=read, write=write, hosts=hosts, imports=imports)
    settings = options.checked(
        model=model, budget=budget, store=store, frozen=frozen, verbose=verbose, **grants
    )
    try:
        with contextlib.ExitStack() as stack:
            bars: dict[float | None, Progress] = {}

            def report(done: float, total: float | None, _step: str | None) -> None:
                if total not in bars:
                    stack.close()
                    bars.clear()
                    bars[total] = stack.enter_context(Progress(name, int(total or 0) or None))
                bars[total].update(int(done))

            context.current.set(context.Context(settings, catalog, report))
            reply = find(catalog, name).reply(_parsed(arguments), formats.default_level())
    except ToolError as error:
        print(_shown(error.to_dict()), file=sys.stderr)
        raise typer.Exit(1) from None
    print(_shown(reply.data))


def _list(entries: dict[str, dict[str, Any]]) -> None:
    from . import terminal

    rows = (
        (name, entry["group"], " ".join(entry["description"].split()).partition(". ")[0])
        for name, entry in entries.items()
    )
    terminal.table(("tool", "group", "does"), rows)


def _parsed(text: str) -> Any:
    from ..tools import ToolError

    try:
        if text == "-":
            data = sys.stdin.buffer.read(_INPUT_LIMIT + 1)
            if len(data) > _INPUT_LIMIT:
                raise UsageError(f"The arguments are larger than {_INPUT_LIMIT:,} bytes.")
            text = decode(data)
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ToolError(
            "INVALID_JSON",
            f"The arguments are not JSON: {error}.",
            recovery_suggestions=["""Quote one object for the shell: '{"name": "value"}'."""],
        ) from None


def _shown(data: Any) -> str:
    """Readable, unless it holds characters that steer a terminal: JSON's escapes disarm those."""
    text = json.dumps(data, indent=2, ensure_ascii=False, default=repr)
    return text if inert(text) == text else json.dumps(data, indent=2, default=repr)
