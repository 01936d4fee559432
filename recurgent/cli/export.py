"""`recurgent export`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..notices import inert
from . import options


def export(
    role: Annotated[str, typer.Argument(help="A role, or a typed agent as MODULE:CLASS.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file to write.")] = None,
    store: options.Store = None,
) -> None:
    """Print a role's programs as one ordinary module with one class."""
    from .. import exporting
    from ..storage.files import write_atomically

    if options.is_class_path(role):
        source = exporting.export(options.agent_class(role)(**options.parsed(store=store)))
    else:
        source = exporting.export_stored(options.store_at(store), role)
    if output is None:
        sys.stdout.write(inert(source) if sys.stdout.isatty() else source)
        return
    try:
        write_atomically(output, source.encode())
    except OSError as error:
        raise UsageError(f"{output} cannot be written: {error.strerror}.") from None
