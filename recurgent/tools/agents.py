"""The tools for running a task, and for looking at programs and calls."""

from __future__ import annotations

import dataclasses
import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ..admin import catalog
from ..errors import RecurgentError
from ..logs import reading
from ..programs.store import Store
from ..runtime.agent import Agent
from ..runtime.internals import ROLE_LIMIT, AgentInternals
from ..settings import Settings
from ..storage.redaction import Redactor
from . import context
from .errors import ToolError, as_tool_error
from .groups import find
from .registry import Tool, tool
from .run_agent import actions, files, finding, notes
from .run_agent.actions import TASK_LIMIT, TaskRun
from .run_agent.loop import ITERATION_LIMIT, Iteration, LoopTool, Rules


class Trace(BaseModel):
    trace_id: str = Field(description="For read-log, and `recurgent log show`.")
    iterations: list[Iteration]
    total_tokens: int
    duration: float = Field(description="In seconds.")


class RunReport(BaseModel):
    final_answer: str = Field(description="Empty unless the status is `completed`.")
    status: Literal["completed", "max_iterations", "error"]
    error: dict[str, Any] | None = Field(None, description="What stopped the run.")
    iterations: int
    tools_used: list[str]
    total_tool_calls: int
    error_count: int
    notes: list[str] = Field(description=f"The notes that it created under {notes.FOLDER}/.")
    trace: Trace

    @property
    def is_failure(self) -> bool:
        return self.status != "completed"


@tool(
    "run-agent",
    open_world=True,
    related=["list-agent-tools"],
    example={"task": "What is 48271 * 9973?"},
)
def run_agent(
    task: Annotated[str, Field(pattern=r"\S", max_length=TASK_LIMIT, description="What to do.")],
    max_iterations: Annotated[
        int, Field(ge=1, description=f"Steps, the answer included. Capped at {ITERATION_LIMIT}.")
    ] = 10,
    allowed_tools: Annotated[
        list[str] | None,
        Field(description="Names from list-agent-tools. If left out or empty, the safe ones."),
    ] = None,
    stop_on_error: Annotated[
        bool, Field(description="If true, a tool's error ends the run. Else the model goes on.")
    ] = False,
    system_prompt: Annotated[
        str | None, Field(max_length=ROLE_LIMIT, description="Further instructions.")
    ] = None,
    temperature: Annotated[
        float | None, Field(ge=0, le=2, description="Sent only to models that take one.")
    ] = None,
) -> RunReport:
    """Have a model carry out a task by calling tools, step by step. It can read granted files,
    run sandboxed Python, create notes and delegate. Returns the answer and a trace of every call.
    """
    started, internals = time.monotonic(), _task_runner()
    rules = Rules(min(max_iterations, ITERATION_LIMIT), stop_on_error, system_prompt, temperature)
    run = TaskRun(internals, _chosen(internals, allowed_tools or []), rules, task)
    answer = error = None
    try:
        answer = run.answer()
    except RecurgentError as failure:
        error = as_tool_error(failure).to_dict()
    calls, spent = run.calls, internals.account.usage
    return RunReport(
        final_answer=answer or "",
        status="error" if error else "max_iterations" if answer is None else "completed",
        error=error,
        iterations=len(run.iterations),
        tools_used=[*dict.fromkeys(call.name for call in calls if call.name in run.tools)],
        total_tool_calls=len(calls),
        error_count=sum(call.error is not None for call in calls),
        notes=run.notes,
        trace=Trace(
            trace_id=run.trace_id,
            iterations=run.iterations,
            total_tokens=spent.input_tokens + spent.output_tokens,
            duration=round(time.monotonic() - started, 3),
        ),
    )


def _offered() -> dict[str, Tool[..., Any]]:
    own: list[Tool[..., Any]] = [actions.compute, actions.delegate, files.read_file]
    others = {name: each for name, each in context.tools().items() if name != run_agent.name}
    return {each.name: each for each in own} | others


def _chosen(internals: AgentInternals, allowed: list[str]) -> dict[str, LoopTool]:
    offered = _offered()
    if allowed:
        return {each.name: each for each in (find(offered, name) for name in allowed)}
    chosen: dict[str, LoopTool] = {name: each for name, each in offered.items() if each.safe}
    if notes.write_note.name in offered:
        chosen[notes.write_note.name] = notes.write_note
    if not (internals.grants.read or internals.grants.write):
        del chosen[files.read_file.name]
    return chosen | {finding.find_tools.name: finding.find_tools}


def _task_runner() -> AgentInternals:
    internals = Agent("task runner", **context.settings())._internals
    # A run may not start another, so its programs are not given `run_agent` either.
    tools = tuple(each for name, each in internals.host_tools.items() if name != "run_agent")
    settings = dataclasses.replace(internals.settings, tools=tools)
    return internals.spawn(Agent, internals.role, settings)


class OfferedTool(BaseModel):
    name: str
    description: str
    is_safe: bool


class OfferedTools(BaseModel):
    tools: list[OfferedTool]
    total_count: int
    safe_tool_count: int


@tool("list-agent-tools", read_only=True, related=["run-agent"], example={})
def list_agent_tools(
    category: Annotated[str | None, Field(description="Accepted, and ignored.")] = None,
) -> OfferedTools:
    """List the tools that run-agent can use. Without `allowed_tools` it uses the safe ones."""
    found = [
        OfferedTool(name=name, description=each.description, is_safe=each.safe)
        for name, each in _offered().items()
    ]
    safe = sum(each.is_safe for each in found)
    return OfferedTools(tools=found, total_count=len(found), safe_tool_count=safe)


class KeptProgram(BaseModel):
    role: str
    method: str
    id: str
    path: str
    code: str | None = Field(None, description="Only when `role` is given.")


class KeptPrograms(BaseModel):
    programs: list[KeptProgram]
    total_count: int


@tool("list-programs", read_only=True, related=["read-log"], example={})
def list_programs(
    role: Annotated[str | None, Field(description="Only this role's, with their code.")] = None,
    limit: Annotated[int, Field(ge=1, le=1000, description="How many at most.")] = 100,
) -> KeptPrograms:
    """List the stored programs: the methods that have been written for agents."""
    store = Store.at(Settings.resolve(context.settings(), needed=["store"]).store)
    found = catalog.listings(catalog.method_stores(store, role or None))
    programs = [
        KeptProgram(
            role=catalog.label(each.method_store),
            method=each.method,
            id=each.stored.program.id,
            path=each.path,
            code=each.stored.program.code if role else None,
        )
        for each in found[:limit]
    ]
    return KeptPrograms(programs=programs, total_count=len(found))


class LogPage(BaseModel):
    entries: list[dict[str, Any]] = Field(description="The newest matches, oldest first.")
    skipped_lines: int = Field(description="Torn or foreign lines that were met on the way.")


_Time = Annotated[str | None, Field(description="An age such as 2h, yesterday, or a date.")]


@tool("read-log", read_only=True, related=["list-programs"], example={"status": "error"})
def read_log(
    limit: Annotated[int, Field(ge=1, le=1000, description="How many calls at most.")] = 20,
    role: Annotated[str | None, Field(description="Only this role's calls.")] = None,
    method: Annotated[str | None, Field(description="Only this method's calls.")] = None,
    status: Annotated[str | None, Field(description="ok, error, or an error's type.")] = None,
    trace: Annotated[str | None, Field(description="A trace's id, or its beginning.")] = None,
    since: _Time = None,
    until: _Time = None,
    all_projects: Annotated[bool, Field(description="Not only this project's calls.")] = False,
) -> LogPage:
    """Read the log of agents' latest calls: arguments, results, errors, code, time and tokens."""
    source = reading.Source.of(context.settings(), all_projects)
    if source is None:
        raise ToolError("LOG_DISABLED", "Calls are not logged, because the `log` setting is off.")
    found = reading.Entries(source, role, method, status, trace, since, until)
    entries, redact = found.last(limit), Redactor()
    for entry in entries:
        # These go to a model, and Recurgent 0.1 masked only keys when it wrote them.
        for name in entry.keys() & {"args", "kwargs", "result", "error_message", "context"}:
            entry[name] = redact.tree(entry[name])
    return LogPage(entries=entries, skipped_lines=found.skipped)
