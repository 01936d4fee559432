"""The `workflows` group."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...tools import tool
from ..fields import Id, Success
from ..workflows import library, references, runs
from ..workflows.definitions import Workflow
from ..workflows.engine import Run, Status, StepResult
from ..workflows.runs import DryRun, RunId, StepByStep

_RUNS_SHOWN = 20
# Where a tool's reply has the id of what it made.
_MADE = {
    "thoughts": "thought_id",
    "causal_graphs": "graph.id",
    "beliefs": "belief.id",
    "evidence": "evidence.id",
    "decisions": "decision.id",
}


class RunContext(BaseModel):
    id: str
    workflow_id: str
    problem: Any
    results: dict[str, Any] = Field(description="By `store_as`.")
    thoughts: list[str]
    causal_graphs: list[str]
    beliefs: list[str]
    evidence: list[str]
    decisions: list[str]


class Outcome(BaseModel):
    workflow_id: str
    status: Status
    step_results: dict[str, Any]
    steps: list[StepResult] = Field(description="How each went. Only a failed one has `result`.")
    final_result: Any
    context: RunContext
    duration: int = Field(description="In nanoseconds.")
    error_message: str | None


class Executed(BaseModel):
    result: Outcome
    status: Status
    error: str | None
    run_id: str
    trace_id: str | None
    rubric: dict[str, Any] | None = Field(description="If a step lacked a model: its questions.")


@tool(
    "execute-workflow",
    open_world=True,
    related=["list-workflows"],
    example={
        "workflow_id": "causal-analysis",
        "input": {"problem": "Why are the pots cracked?", "observations": ["frost causes cracks"]},
        "dry_run": True,
    },
)
def execute_workflow(
    workflow_id: Annotated[Id | None, "As list-workflows gives it."] = None,
    input: Annotated[dict[str, Any] | None, "The values of its inputs, by name."] = None,
    dry_run: DryRun = False,
    step_by_step: StepByStep = False,
    run_id: RunId = None,
) -> Executed:
    """Run a workflow's steps under one budget. If a step fails, the results so far are returned."""
    run = runs.perform(library.workflow, workflow_id, input, run_id, dry_run, step_by_step)
    results = run.results()
    outcome = Outcome(
        workflow_id=run.workflow.id,
        status=run.status,
        step_results=results,
        steps=[
            step.model_copy(update={"result": None}) if id in results else step
            for id, step in run.steps.items()
        ],
        final_result=run.final_result,
        context=_context_of(run),
        duration=round(run.seconds * 1e9),
        error_message=run.error,
    )
    return Executed(
        result=outcome,
        status=run.status,
        error=run.error,
        run_id=run.id,
        trace_id=run.trace_id,
        rubric=run.rubric,
    )


def _context_of(run: Run) -> RunContext:
    made: dict[str, list[str]] = {kind: [] for kind in _MADE}
    for result in run.results().values():
        for kind, path in _MADE.items():
            with suppress(references.Missing):
                if isinstance(id := references.look_up(path, result), str) and id not in made[kind]:
                    made[kind].append(id)
    problem, stored = run.input.get("problem"), run.stored_results()
    return RunContext(
        id=run.id, workflow_id=run.workflow.id, problem=problem, results=stored, **made
    )


class Unfinished(BaseModel):
    run_id: str
    workflow_id: str
    steps_left: list[str]


class Workflows(BaseModel):
    workflows: list[dict[str, Any]] = Field(description="As register-workflow takes them.")
    count: int
    unfinished_runs: list[Unfinished] = Field(description="The latest 20, to resume by `run_id`.")


@tool("list-workflows", read_only=True, example={})
def list_workflows() -> Workflows:
    """List the workflows with their inputs and steps, and the runs that can be resumed."""
    found = [each.model_dump(exclude_defaults=True) for each in library.workflows()]
    unfinished = [
        Unfinished(
            run_id=run.id,
            workflow_id=run.workflow.id,
            steps_left=[id for id, step in run.steps.items() if step.status == "pending"],
        )
        for run in runs.unfinished()[:_RUNS_SHOWN]
    ]
    return Workflows(workflows=found, count=len(found), unfinished_runs=unfinished)


class Registered(BaseModel):
    success: bool = True
    message: str


@tool(
    "register-workflow",
    idempotent=True,
    related=["execute-workflow"],
    example={
        "workflow": {
            "id": "follows",
            "name": "Does it follow?",
            "type": "sequential",
            "steps": [
                {
                    "id": "proof",
                    "tool": "prove",
                    "input": {"premises": "{{premises}}", "conclusion": "{{claim}}"},
                }
            ],
        }
    },
)
def register_workflow(
    workflow: Annotated[Workflow, "Its id, its type and its steps."],
) -> Registered:
    """Check and keep a workflow over any tools on offer. It replaces an earlier one of its id."""
    verb = "Replaced" if library.register(workflow) else "Registered"
    return Registered(message=f"{verb} the workflow {workflow.id}.")


class Pattern(BaseModel):
    name: str
    description: str
    steps: list[str]
    use_case: str
    servers: list[str] = Field(description="The kinds of server that it needs.")


class Patterns(Success):
    patterns: list[Pattern]
    count: int


@tool("list-integration-patterns", read_only=True, example={})
def list_integration_patterns() -> Patterns:
    """List fixed recipes for using the reasoning tools with notes, web search and files."""
    patterns = [Pattern(**entry) for entry in library.patterns()]
    return Patterns(patterns=patterns, count=len(patterns))
