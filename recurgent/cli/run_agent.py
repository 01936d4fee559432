"""`recurgent run-agent`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from ..errors import ExecutionError
from ..notices import inert
from . import options


def run_agent(
    task: Annotated[str, typer.Argument(help="What to do.")],
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL,...", help="The tools to offer, in place of the safe ones."),
    ] = None,
    max_iterations: Annotated[int, typer.Option(help="Steps, the answer included.")] = 10,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Show the model a tool's error, and go on.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report.")] = False,
    model: options.Model = None,
    store: options.Store = None,
    verbose: options.Verbose = False,
    read: options.Read = None,
    write: options.Write = None,
    hosts: options.Hosts = None,
    imports: options.Imports = None,
) -> None:
    """Have a model carry out a task with tools, and print its answer."""
    from ..tools import ToolError, agents

    grants = options.given(read=read, write=write, hosts=hosts, imports=imports)
    settings = options.given(model=model, store=store, verbose=verbose) | grants
    names = [name.strip() for text in allow or () for name in text.split(",") if name.strip()]
    with options.tool_context(settings):
        report = agents.run_agent(task, max_iterations, names, stop_on_error=not keep_going)
    text = report.model_dump_json(indent=2) if as_json else report.final_answer
    if text:
        print(inert(text) if sys.stdout.isatty() else text)
    if report.status == "completed":
        return
    error = ExecutionError(f"There was no answer after {report.iterations} iterations.")
    failure = ToolError(**report.error) if report.error else error
    if report.error and isinstance(details := report.error["details"], dict):
        failure.error_type = details.get("error_type", failure.error_type)
    failure.add_note(f"See `recurgent log show {report.trace.trace_id}`.")
    raise failure
