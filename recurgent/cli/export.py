"""`recurgent export`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..notices import inert
from . import options


def export(
    role: Annotated[str, typer.Argument(help="A role, or a class or function as MODULE:NAME.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file, or an earlier export.")
    ] = None,
    store: options.Store = None,
) -> None:
    """Print a role's programs as one ordinary module with one class or function."""
    from .. import exporting
    from ..exporting import target

    kind = options.agent_class(role) if options.is_class_path(role) else None
    if kind is None:
        source = exporting.export_stored(options.store_at(store), role)
    else:
        source = exporting.export_class(kind, options.parsed(store=store))
    if output is None:
        sys.stdout.write(inert(source) if sys.stdout.isatty() else source)
    else:
        target.write(output, source, kind)
