"""`recurgent domain`."""

from __future__ import annotations

import dataclasses
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from .. import times
from ..errors import UsageError
from ..notices import Progress, inert
from . import options

app = typer.Typer(help="Bring in business rules from files, Notion or Asana.", no_args_is_help=True)


@app.command()
def sync(
    source: Annotated[
        Literal["file", "notion", "asana", "notebooklm"],
        typer.Option(metavar="file|notion|asana", case_sensitive=False, help="The kind of place."),
    ] = "file",
    place: Annotated[
        str,
        typer.Option(
            "--from",
            "--project-id",
            metavar="PLACE",
            help="A folder or file, a Notion database, or an Asana project.",
        ),
    ] = "",
    context: Annotated[
        str,
        typer.Option(metavar="NAME", help="For files that name none. Reads *.md and *.txt too."),
    ] = "",
    since: Annotated[
        str, typer.Option(metavar="TIME", help="Only what changed from then on: 7d, or a date.")
    ] = "",
    max_items: Annotated[int, typer.Option(min=1, help="The most rules to take.")] = 500,
    root: options.Root = None,
    as_json: options.Json = False,
) -> None:
    """Copy rules into this codebase's memory, as proposals. The exit status is 1 if any fails."""
    from ..memory.codebase.domain import asana, files, notion, origins, sync

    if source == "notebooklm":
        raise UsageError(
            "Export NotebookLM's notes as Markdown or text, and then give "
            "--source file --from FOLDER --context NAME."
        )
    if not place:
        raise UsageError("Say where the rules are, with --from.")
    if context and source != "file":
        raise UsageError("--context is for files. Give each record a Thoth.Context field instead.")
    start = datetime.fromtimestamp(times.moment(since), UTC) if since else None
    start = notion.rounded(start) if start and source == "notion" else start
    place = notion.id_of(place) if source == "notion" else os.path.expanduser(place)
    folder, context = options.root_at(root), context.strip()
    origin = origins.Origin(folder, source, place, bool(context))
    if source == "file":
        records = files.rules(Path(place), context, may_be_empty=bool(origin.own))
    else:
        records = notion.rules(place, start) if source == "notion" else asana.rules(place)
    with Progress("Syncing", None) as progress:
        report = sync.sync(folder, origin, records, start, max_items, progress.update)
    print(json.dumps(dataclasses.asdict(report)) if as_json else inert(str(report)))
    raise typer.Exit(int(bool(report.errors)))
