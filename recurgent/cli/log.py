"""`recurgent log` and its subcommands."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError
from ..notices import inert, notice
from . import options

if TYPE_CHECKING:
    from ..logs.reading import Entries

app = typer.Typer(invoke_without_command=True)

_ROWS, _ROW_LIMIT = 20, 10_000


def _filter(what: str, metavar: str | None = None) -> Any:
    option = typer.Option(metavar=metavar, help=what, rich_help_panel="Filters")
    return Annotated[str | None, option]


_FILTERS = {
    "role": _filter("A role, in any case."),
    "method": _filter("A method, in any case."),
    "status": _filter("`ok`, `error`, or an error's type such as `timeout`."),
    "trace": _filter("A trace's id, or its start.", "ID"),
    "since": _filter("Such as 2h, 3d or 2026-03-01T14:30.", "TIME"),
    "until": _filter("A time, as for --since.", "TIME"),
}
_with_filters = options.gathering("filters", _FILTERS, dict)
File = Annotated[Path | None, typer.Option("--file", help="A log other than the usual one.")]
AllProjects = Annotated[bool, typer.Option("--all-projects", help="Not only this project's calls.")]


@app.callback()
@_with_filters
def calls(
    context: typer.Context,
    last: Annotated[
        int | None,
        typer.Option(
            "--last", "-n", min=0, max=_ROW_LIMIT, help=f"How many: {_ROWS}, or all with --json."
        ),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every call that matches.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for new calls.")] = False,
    as_json: options.Json = False,
    file: File = None,
    all_projects: AllProjects = False,
    *,
    filters: options.Chosen,
) -> None:
    """List the latest calls, or look closer with a subcommand."""
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise UsageError(f"Options go after `{context.invoked_subcommand}`, not before it.")
        return
    if everything and (follow or last is not None):
        raise UsageError("--all goes with neither --follow nor --last.")
    from . import log_views

    count = _ROWS if last is None else last
    everything = everything or (as_json and last is None)
    with _reading(file, all_projects, may_come=follow, **filters) as log:
        # A bar would be drawn over the rows, which show the progress themselves.
        log.shows_progress = not (everything and sys.stdout.isatty())
        if follow and count and not log.last(1):
            _mention_other_projects(log)  # Following never ends, so this cannot wait.
        found = log.follow(count) if follow else log if everything else log.last(count)
        printed = (log_views.json_lines if as_json else log_views.table)(found, flush=follow)
        if not printed and count:
            _found_nothing(log)
        elif printed == count and last is None and not everything:
            notice(f"these are the last {count}; --last N or --all shows more")


@app.command()
def show(
    id: Annotated[str, typer.Argument(help="A call's or a trace's id, or its start.")],
    file: File = None,
    store: options.Store = None,
    all_projects: AllProjects = False,
) -> None:
    """Print a call's tree, with the code and each attempt."""
    from ..logs import trees
    from . import log_views

    with _reading(file, all_projects) as log:
        programs = options.store_at(store)
        try:
            forest = trees.tree(log, id, programs)
        except UsageError:
            _mention_other_projects(log)
            raise
        log_views.trees(forest)


@app.command()
@_with_filters
def stats(
    as_json: options.Json = False,
    file: File = None,
    all_projects: AllProjects = False,
    *,
    filters: options.Chosen,
) -> None:
    """Print the calls, reuse rate, latency, tokens and cost."""
    from ..logs import statistics
    from . import log_views

    with _reading(file, all_projects, **filters) as log:
        report = statistics.summarize(log)
        if as_json:
            print(json.dumps(report, indent=2))
        elif report["calls"]:
            log_views.stats(report)
        if not report["calls"]:
            _found_nothing(log)


@app.command()
@_with_filters
def html(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write, or - for standard output.")
    ] = Path("recurgent-log.html"),
    last: Annotated[
        int, typer.Option("--last", "-n", min=1, max=5000, help="How many traces.")
    ] = 100,
    file: File = None,
    store: options.Store = None,
    all_projects: AllProjects = False,
    *,
    filters: options.Chosen,
) -> None:
    """Write one self-contained page of the latest traces that have a matching call."""
    from ..logs import page, trees
    from ..storage.files import write_atomically

    with _reading(file, all_projects, **filters) as log:
        if output.resolve() in [path.resolve() for path in log.paths]:
            raise UsageError(f"{output} is the log itself. Choose another --output.")
        forest = trees.latest(log, last, options.store_at(store))
        if not forest.traces:
            _mention_other_projects(log)
        html = page.render(log, forest).encode()
    if str(output) == "-":
        sys.stdout.buffer.write(html)
        return
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a regular file. Name one, or - for standard output.")
    try:
        write_atomically(output, html, 0o600)
    except OSError as error:
        raise UsageError(f"{output} cannot be written: {error.strerror}.") from None
    print(inert(f"Wrote {output}"))


def _found_nothing(log: Entries) -> None:
    notice(f"no matching calls in {log.path}")
    _mention_other_projects(log)


def _mention_other_projects(log: Entries) -> None:
    if log.has_other_projects:
        here = f"in {log.source.project}" if log.source.project else "outside any project"
        notice(f"only calls made {here} were read; --all-projects reads the others too")


@contextlib.contextmanager
def _reading(
    file: Path | None, all_projects: bool, may_come: bool = False, **filters: Any
) -> Iterator[Entries]:
    """The log. Its skipped lines are reported however the command ends."""
    from ..logs.reading import Entries, Source
    from ..logs.wording import counted

    source = file or Source.of({}, all_projects)
    if source is None:
        raise UsageError("Logging is off. Turn the `log` setting on, or name a log with --file.")
    log = Entries(source, **filters)
    if file and not may_come and not any(path.exists() for path in log.paths):
        raise UsageError(f"There is no log at {file}.")
    try:
        yield log
    finally:
        if log.skipped:
            newer = f"; a newer Recurgent wrote {log.newer:,}, so upgrade" if log.newer else ""
            notice(f"skipped {counted(log.skipped, 'line')} (torn, foreign or too long){newer}")
