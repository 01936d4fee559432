"""How a run of `run-agent` begins, and its tools for computing and for delegating."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...errors import ExecutionError
from ...runtime.call import Call, current
from ...runtime.hosting import logged, trace_of
from ...runtime.internals import ROLE_LIMIT, AgentInternals
from ...runtime.llm import models
from ...signatures.validation import jsonable
from .. import scripts
from ..registry import tool
from . import files, finding, notes
from .loop import LoopTool, Rules, Run, running

TASK_LIMIT = 200_000


class TaskRun(Run):
    """A run of `run-agent`, which is a logged call of its own and is told its grants."""

    trace_id = ""

    def __init__(
        self, internals: AgentInternals, tools: Mapping[str, LoopTool], rules: Rules, task: str
    ) -> None:
        super().__init__(internals, tools, finding.first_tools(internals, tools, task), rules)
        self.task, self.grants = task, files.described_grants(internals)
        if models.is_small(internals):  # It seldom thinks of looking, and guesses instead.
            self.seen = [*files.most_like(task, internals), *notes.most_like(task, tools)]

    def answer(self) -> str | None:
        def work(call: Call) -> str | None:
            self.trace_id = trace_of(call)
            call.note_outside(effect=True)
            return self.perform(call, self.task)

        return logged(self.internals.agent, "run-agent", self.task, work)


class Computed(BaseModel):
    """The value of the code's last line."""

    result: Any


class Delegated(BaseModel):
    """The child's final answer."""

    answer: str


@tool("compute", safe=True)
def compute(
    code: Annotated[str, Field(description="Python code. The value of its last line is returned.")],
) -> Computed:
    """Run Python code, for arithmetic, dates, text and any other exact calculation."""
    call = current.get()
    assert call
    return Computed(result=jsonable(scripts.run(call, scripts.with_result(code))))


@tool("delegate", safe=True)
def delegate(
    role: Annotated[
        str, Field(min_length=1, max_length=ROLE_LIMIT, description="Who the child agent is.")
    ],
    task: Annotated[
        str,
        Field(min_length=1, max_length=TASK_LIMIT, description="All that it needs to know and do."),
    ],
) -> Delegated:
    """Hand one part of a large task to a child agent. It has the same tools, but for this one."""
    parent, call = running.get(), current.get()
    assert call
    tools = {name: each for name, each in parent.tools.items() if each is not delegate}
    child = TaskRun(call.internals.agent.delegate(role)._internals, tools, parent.rules, task)
    child.role, child.notes = f"Your role: {role}", parent.notes
    if (answer := child.answer()) is None:
        raise ExecutionError(f"The child had no answer after {len(child.iterations)} iterations.")
    return Delegated(answer=answer)
