"""The presets of the `workflows` group."""

from __future__ import annotations

from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field

from ...tools import tool
from ..fields import Id
from ..workflows import library, runs
from ..workflows.definitions import Category, Input
from ..workflows.engine import Status, StepResult
from ..workflows.runs import DryRun, RunId, StepByStep


class Summary(BaseModel):
    id: str
    name: str
    description: str
    category: Category
    step_count: int
    input_schema: dict[str, Input]


class Presets(BaseModel):
    presets: list[Summary]
    count: int
    categories: list[str]


@tool("list-presets", read_only=True, related=["run-preset"], example={})
def list_presets(
    category: Annotated[Category | None, "Only those of this kind."] = None,
) -> Presets:
    """List the ready-made workflows for software work, with their inputs."""
    found = [
        Summary(**vars(preset), step_count=len(preset.steps))
        for preset in library.presets().values()
        if category in (None, preset.category)
    ]
    return Presets(presets=found, count=len(found), categories=[*get_args(Category)])


class PresetRun(BaseModel):
    preset_id: str
    status: Status
    steps_completed: int
    total_steps: int
    step_results: list[StepResult]
    final_result: Any
    execution_time_ms: int
    error: str | None
    run_id: str
    trace_id: str | None
    rubric: dict[str, Any] | None = Field(description="If a step lacked a model: its questions.")


@tool(
    "run-preset",
    additive=True,
    related=["list-presets"],
    example={"preset_id": "code-review", "input": {"code": "eval(input())"}, "dry_run": True},
)
def run_preset(
    preset_id: Annotated[Id | None, "As list-presets gives it."] = None,
    input: Annotated[dict[str, Any] | None, "The values of its inputs, by name."] = None,
    dry_run: DryRun = False,
    step_by_step: StepByStep = False,
    run_id: RunId = None,
) -> PresetRun:
    """Run a preset under one budget. Its steps ask a model."""
    run = runs.perform(library.preset, preset_id, input, run_id, dry_run, step_by_step)
    return PresetRun(
        preset_id=run.workflow.id,
        status=run.status,
        steps_completed=len(run.results()),
        total_steps=len(run.steps),
        step_results=[*run.steps.values()],
        final_result=run.final_result,
        execution_time_ms=round(run.seconds * 1e3),
        error=run.error,
        run_id=run.id,
        trace_id=run.trace_id,
        rubric=run.rubric,
    )
