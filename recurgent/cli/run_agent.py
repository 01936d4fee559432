"""`recurgent run-agent`."""

from __future__ import annotations

from typing import Annotated

import typer

from ..errors import ExecutionError
from ..notices import notice, show
from . import options


@options.with_settings()
def run_agent(
    task: Annotated[str, typer.Argument(help="What to do.")],
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL,...", help="The tools to offer, in place of the safe ones."),
    ] = None,
    max_iterations: Annotated[int, typer.Option(help="Steps, the answer included.")] = 10,
    keep_going: Annotated[
        bool,
        typer.Option("--keep-going/--stop-on-error", help="What follows a tool's error."),
    ] = True,
    as_json: options.Json = False,
    *,
    settings: options.Chosen,
) -> None:
    """Have a model carry out a task with tools, and print its answer."""
    from ..tools import ToolError, agents
    from ..tools.run_agent.loop import ITERATION_LIMIT

    names = [name.strip() for text in allow or () for name in text.split(",") if name.strip()]
    with options.serving("run-agent", settings):
        report = agents.run_agent(task, max_iterations, names, stop_on_error=not keep_going)
    text = report.model_dump_json(indent=2) if as_json else report.final_answer
    if text:
        show(text)
    for file in report.notes:
        notice(f"created the note {file}")
    if report.status == "completed":
        return
    error = ExecutionError(
        f"There was no answer within --max-iterations ({report.iterations}; at most "
        f"{ITERATION_LIMIT})."
    )
    failure = ToolError(**report.error) if report.error else error
    if report.error and isinstance(details := report.error["details"], dict):
        failure.error_type = details.get("error_type", failure.error_type)
    failure.add_note(f"See `recurgent log show {report.trace.trace_id}`.")
    raise failure
