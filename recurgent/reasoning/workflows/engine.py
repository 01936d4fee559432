"""A run of a workflow: one logged call under one budget, with a child call for each step."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any, Literal

from pydantic import BaseModel, Field, PrivateAttr

from ...errors import RecurgentError
from ...runtime.agent import Agent
from ...runtime.call import Call, Cancelled, cancellation, current
from ...runtime.hosting import logged, side_by_side, trace_of
from ...tools import ToolError, context
from ...tools.errors import NoModel, as_tool_error
from ...tools.groups import find
from ..fields import new_id
from . import references
from .definitions import Step, Workflow

DEPTH_LIMIT = 3

Status = Literal["success", "partial", "failed", "paused", "dry_run"]

#: The steps that the present code runs within, the outermost first.
_enclosing: ContextVar[tuple[str, ...]] = ContextVar("recurgent_workflow_steps", default=())


class StepResult(BaseModel):
    step_id: str
    tool: str
    status: Literal["pending", "success", "skipped", "failed"] = "pending"
    description: str
    input: Any = Field(default=None, description="In a dry run, as far as it is known.")
    result: Any = None
    error: dict[str, Any] | None = None


class Run(BaseModel):
    """All that is needed to go on, so that a run can be kept after each step."""

    id: str = Field(default_factory=lambda: new_id("run"), pattern=r"^[\w-]+$")
    workflow: Workflow
    input: dict[str, Any]
    steps: dict[str, StepResult]
    status: Status = "paused"
    error: str | None = None
    seconds: float = 0
    trace_id: str | None = None
    final_result: Any = None
    _keep: Callable[[Run], None] = PrivateAttr()

    @classmethod
    def of(cls, workflow: Workflow, given: dict[str, Any]) -> Run:
        steps = {
            step.id: StepResult(step_id=step.id, tool=step.tool, description=step.description)
            for stage in workflow.stages()
            for step in stage
        }
        workflow.require_known_names(given := workflow.checked_input(given))
        run = cls(workflow=workflow, input=given, steps=steps)
        if within := _enclosing.get():
            # A step that starts again gets the same id, and so finds the run that it had begun.
            digest = hashlib.sha256(ascii([within, workflow.id, given]).encode()).hexdigest()
            run.id = f"run-{digest[:16]}"
        return run

    @property
    def rubric(self) -> dict[str, Any] | None:
        """That of the first step which failed for want of a model."""
        errors = (step.error for step in self.steps.values() if step.error)
        return next((it["details"]["rubric"] for it in errors if it["code"] == "NO_MODEL"), None)

    def rehearse(self) -> None:
        self.status = "dry_run"
        for step in (pending := self._pending(self.workflow.steps)):
            unknown = {it.id for it in pending} - self.input.keys()
            unknown |= {it.store_as for it in pending if it is not step}
            known = {name: value for name, value in self._scope().items() if name not in unknown}
            self.steps[step.id].input = references.fill(step.input, known)

    def advance(self, one_step: bool, keep: Callable[[Run], None]) -> None:
        """A step's failure is noted, not raised, so the results so far are not lost.

        `keep` is called first and after each step, so that a killed run can go on from there.
        """
        self._keep = keep
        if len(_enclosing.get()) >= DEPTH_LIMIT:
            raise ToolError("MAX_DEPTH_REACHED", f"Workflows may be nested {DEPTH_LIMIT} deep.")
        agent, started = Agent("workflow", **context.settings()), time.perf_counter()
        keep(self)
        try:
            logged(agent, self.workflow.id, self.input, lambda c: self._stages(agent, c, one_step))
        except RecurgentError as error:
            self.error = self.error or str(error)
        except (Cancelled, KeyboardInterrupt):
            copy_context().run(self._clean_up, agent)
            raise
        self.seconds += time.perf_counter() - started
        statuses = {step.status for step in self.steps.values()}
        if self.error:
            self.status = "failed"
        elif "pending" not in statuses:
            self.status = "partial" if "failed" in statuses else "success"

    def stored_results(self) -> dict[str, Any]:
        """The results that have a `store_as`. Of two with one name, the later counts."""
        names = {step.id: step.store_as for step in self.workflow.steps}
        return {names[id]: result for id, result in self.results().items() if names[id]}

    def results(self) -> dict[str, Any]:
        return {id: step.result for id, step in self.steps.items() if step.status == "success"}

    def _stages(self, agent: Agent, call: Call, one_step: bool) -> Any:
        self.trace_id = trace_of(call)
        call.note_outside(effect=True)
        for stage in self.workflow.stages():
            while due := [it for it in self._pending(stage) if it.always or not self.error]:
                self._together(agent, due[:1] if one_step else due)
                if one_step and not self.error and self._pending(self.workflow.steps):
                    return None
        if self.error:
            raise ToolError("STEP_FAILED", self.error)
        output, last = self.workflow.output, [None, *self.results().values()][-1]
        self.final_result = references.fill(output, self._scope()) if output else last
        return self.final_result

    def _clean_up(self, agent: Agent) -> None:
        """Take the `always` steps of a cancelled run, outside the calls that were cancelled."""
        cancellation.set(None)
        current.set(None)
        with context.silenced():
            for step in (it for stage in self.workflow.stages() for it in self._pending(stage)):
                if step.always:
                    scope = self._scope() | {"run": {"id": self.id, "status": "failed"}}
                    copy_context().run(self._take, agent, step, scope)

    def _together(self, agent: Agent, steps: list[Step]) -> None:
        scope, label = self._scope(), ", ".join(step.id for step in steps)
        self._announce(label)
        if len(steps) == 1:  # In this thread, where an interrupt reaches it.
            copy_context().run(self._take, agent, steps[0], scope)
        else:
            side_by_side(lambda step: self._take(agent, step, scope), steps)
        if not self._pending(self.workflow.steps):
            self._announce("done")

    def _take(self, agent: Agent, step: Step, scope: dict[str, Any]) -> None:
        """Take one step. The caller gives it a context of its own, since it sets `_enclosing`."""
        record = self.steps[step.id]
        _enclosing.set((*_enclosing.get(), f"{self.id} {step.id}"))
        try:
            if step.condition and not step.condition.holds(scope):
                record.status = "skipped"
            else:
                arguments = references.fill(step.input, scope)
                logged(agent, step.tool, arguments, lambda _: self._call(step, arguments))
        except RecurgentError as cause:
            error = as_tool_error(cause)
            record.status, record.error = "failed", error.to_dict()
            if not step.optional or error.code == "QUOTA_EXCEEDED":
                self.error = self.error or f"The step `{step.id}` failed: {error}"
        finally:
            self._keep(self)

    def _call(self, step: Step, arguments: dict[str, Any]) -> dict[str, Any]:
        """A step that has done its work counts as taken, even if its call is then cancelled."""
        record = self.steps[step.id]
        with context.silenced():
            record.result = reply = find(context.tools(), step.tool).call(arguments)
        match reply:
            case {"rubric": {"questions": _} as rubric}:
                raise NoModel(rubric)
        # A workflow, a preset or an agent reports its failure by a status, and raises nothing.
        if reply.get("status") in ("failed", "error"):
            error = reply.get("error") or f"{step.tool} reported a failure."
            raise ToolError("STEP_FAILED", str(error))
        record.result = step.transform.applied_to(reply) if step.transform else reply
        record.status = "success"
        return reply

    def _scope(self) -> dict[str, Any]:
        """What references may name. A step without a result is null."""
        steps = self.workflow.steps
        empty = dict.fromkeys(name for it in steps for name in (it.id, it.store_as) if name)
        run = {"id": self.id, "status": "failed" if self.error else "partial"}
        return {"run": run} | empty | self.results() | self.input | self.stored_results()

    def _pending(self, steps: list[Step]) -> list[Step]:
        return [step for step in steps if self.steps[step.id].status == "pending"]

    def _announce(self, label: str) -> None:
        total = len(self.steps)
        context.progress(total - len(self._pending(self.workflow.steps)), total, label)
