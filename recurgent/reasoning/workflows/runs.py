"""Starting a run, and keeping it until it has ended."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import platformdirs
from pydantic import Field

from ...errors import UsageError
from ...settings import home
from ...storage.locks import attempted
from ...tools import ToolError, context
from ...tools.groups import find
from ..fields import Id
from ..records import Records, database
from .definitions import Step, Workflow
from .engine import Run

DryRun = Annotated[bool, Field(description="Only show the steps.")]
StepByStep = Annotated[bool, Field(description="Pause after one step.")]
RunId = Annotated[Id | None, Field(description="Resume this unfinished run.")]

_PAUSED = Records("paused-run", Run, "RUN_NOT_FOUND")


def require_tools(steps: Iterable[Step]) -> None:
    for step in steps:
        find(context.tools(), step.tool)


def perform(
    named: Callable[[str], Workflow],
    id: str | None,
    given: dict[str, Any] | None,
    run_id: str | None,
    dry_run: bool,
    step_by_step: bool,
) -> Run:
    if not run_id:
        if not id:
            raise ToolError("MISSING_REQUIRED", "Give the id of what to run, or a `run_id`.")
        run = Run.of(named(id), given or {})
        with _claimed(run.id):
            return _carry_on(_PAUSED.find(run.id) or run, dry_run, step_by_step)
    with _claimed(_PAUSED.get(run_id).id):
        run = _PAUSED.get(run_id)  # It is read again, since another caller may have taken a step.
        if id not in (None, run.workflow.id):
            raise UsageError(f"{run.id} is a run of `{run.workflow.id}`, not of `{id}`.")
        if given and run.workflow.checked_input(given) != run.input:
            raise UsageError(f"{run.id} began with another input. Leave `input` out.")
        return _carry_on(run, dry_run, step_by_step)


def unfinished() -> list[Run]:
    """Those that were paused, cancelled or killed, or are still going; the latest first."""
    return _PAUSED.all()[::-1]


def _carry_on(run: Run, dry_run: bool, step_by_step: bool) -> Run:
    require_tools(step for step in run.workflow.steps if not step.optional)
    if dry_run:
        run.rehearse()
        return run
    run.advance(step_by_step, _keep)
    if run.status == "paused":
        _keep(run)
    else:
        _PAUSED.remove(run.id)
    return run


def _keep(run: Run) -> None:
    # It is read within the transaction, or of two parallel steps the earlier state might be kept.
    with database().writing():
        if run.status == "paused":
            _PAUSED.put(run.id, run)


@contextmanager
def _claimed(id: str) -> Iterator[None]:
    """No two callers take the same step. The death of one frees the run."""
    path = home(platformdirs.user_state_path) / "runs" / f"{id}.lock"
    try:
        with attempted(path) as is_ours:
            if not is_ours:
                raise ToolError("WORKFLOW_ALREADY_RUNNING", f"{id} is taking a step. Wait.")
            yield
    finally:
        if not _PAUSED.find(id):
            path.unlink(missing_ok=True)
