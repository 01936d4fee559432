"""`recurgent tool`."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError
from ..notices import Progress, inert
from ..storage.files import decode
from . import options

if TYPE_CHECKING:
    from ..tools.groups import Catalog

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
    from ..tools import ToolError, formats
    from ..tools.groups import Catalog, find

    if name is None:
        _list(Catalog().entries)
        return
    grants = options.given(read=read, write=write, hosts=hosts, imports=imports)
    settings = options.checked(
        model=model, budget=budget, store=store, frozen=frozen, verbose=verbose, **grants
    )
    try:
        with serving(name, settings) as catalog:
            given = parsed_json(piped() if arguments == "-" else arguments)
            reply = find(catalog, name).reply(given, formats.default_level())
    except ToolError as error:
        print(shown(error.to_dict()), file=sys.stderr)
        raise typer.Exit(1) from None
    print(shown(reply.data))


@contextlib.contextmanager
def serving(name: str, settings: dict[str, Any]) -> Iterator[Catalog]:
    """Every tool, with its progress shown under `name`."""
    from ..tools import context
    from ..tools.groups import Catalog

    with contextlib.ExitStack() as stack:
        bars: dict[float | None, Progress] = {}

        def report(done: float, total: float | None, _step: str | None) -> None:
            if total not in bars:
                stack.close()
                bars.clear()
                bars[total] = stack.enter_context(Progress(name, int(total or 0) or None))
            bars[total].update(int(done))

        catalog = Catalog()
        token = context.current.set(context.Context(settings, catalog, report))
        try:
            yield catalog
        finally:
            context.current.reset(token)


def _list(entries: dict[str, dict[str, Any]]) -> None:
    from . import terminal

    rows = (
        (name, entry["group"], first_sentence(entry["description"]))
        for name, entry in entries.items()
    )
    terminal.table(("tool", "group", "does"), rows)


def first_sentence(description: str) -> str:
    return " ".join(description.split()).partition(". ")[0].removesuffix(".")


def piped() -> str:
    """Standard input."""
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
    """Readable, unless it holds characters that steer a terminal: JSON's escapes disarm those."""
    text = json.dumps(data, indent=2, ensure_ascii=False, default=repr)
    return text if inert(text) == text else json.dumps(data, indent=2, default=repr)
