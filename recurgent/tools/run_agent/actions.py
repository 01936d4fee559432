"""How a run of `run-agent` begins, and its tools for computing and for delegating."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...errors import ExecutionError, InvalidCodeError
from ...programs import program
from ...runtime import execution
from ...runtime.attempts import Attempt, RepairableError
from ...runtime.bound_call import BoundCall
from ...runtime.call import Call, current
from ...runtime.generation import replies
from ...runtime.hosting import logged, trace_of
from ...runtime.internals import ROLE_LIMIT, AgentInternals
from ...runtime.llm import models
from ...signatures.validation import jsonable
from ..registry import tool
from . import files, finding, notes
from .loop import LoopTool, Rules, Run, running

TASK_LIMIT = 200_000

# What a program prints goes to standard error, where the model would never see it.
_CAPTURING = """import functools as _functools, io as _io
_printed, result = _io.StringIO(), None
print = _functools.partial(print, file=_printed)
{}
result = _printed.getvalue() + ('' if result is None else repr(result))"""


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
    source = replies.with_imports(_as_script(code), call.internals.host_tools)
    call.attempt = Attempt(1)  # The log shows the code as one that a model wrote.
    try:
        value, _ = execution.run(BoundCall(call, (), {}), program.check(source, "compute"), 1)
    except RepairableError as failure:
        raise failure.error from None
    return Computed(result=jsonable(value))


def _as_script(code: str) -> str:
    """As in a notebook, the last line gives the value, even if it prints, returns or assigns it."""
    tree = program.parse(re.sub(r"(?m)^return +(?=.*\Z)", "", code.rstrip()))
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    sets_result = any(name.id == "result" and isinstance(name.ctx, ast.Store) for name in names)
    prints = sum(name.id == "print" for name in names)
    match tree.body[-1:]:
        case [ast.Expr(ast.Call(ast.Name("print"), [ast.Starred()]))]:
            pass
        case [ast.Expr(ast.Call(ast.Name("print"), [value]))] if prints == 1:
            tree.body[-1], prints = _as_result(value), 0
        case [ast.Expr(value)]:
            tree.body[-1] = _as_result(value)
        case [ast.Assign([ast.Name() as value])] if not sets_result:
            tree.body.append(_as_result(value))
        case _ if not (sets_result or prints):
            raise InvalidCodeError("The code must end in an expression, print, or set `result`.")
    return _CAPTURING.format(ast.unparse(tree)) if prints else ast.unparse(tree)


def _as_result(value: ast.expr) -> ast.stmt:
    return ast.parse(f"result = {ast.unparse(value)}").body[0]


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
