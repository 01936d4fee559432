"""Runs a model's script once in the sandbox. It belongs to no method, and is not stored."""

from __future__ import annotations

import ast
import re
from typing import Any

from ..errors import InvalidCodeError
from ..programs import program
from ..runtime import execution
from ..runtime.agent import Agent
from ..runtime.attempts import Attempt, RepairableError
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.generation import replies
from ..runtime.hosting import logged
from ..sandbox.shared import syntax

_SECONDS_WITHOUT_GRANTS = 10
_NO_GRANTS: dict[str, Any] = {
    **dict.fromkeys(("read", "write", "hosts", "imports", "tools"), ()),
    **dict.fromkeys(("asks", "notes", "lessons", "tolerant"), False),
    # Without a store and a model, the script can get no work out of a child either.
    "frozen": True,
    "store": False,
}

# What a program prints goes to standard error, where the model would never see it.
_CAPTURING = """import functools as _functools, io as _io
_printed, result = _io.StringIO(), None
print = _functools.partial(print, file=_printed)
{}
result = _printed.getvalue() + ('' if result is None else repr(result))"""


def run(call: Call, script: str) -> Any:
    """What the script sets as `result`. It has the grants of the call's agent."""
    source = replies.with_imports(script, call.internals.host_tools)
    call.attempt = Attempt(1)  # The log shows the code as one that a model wrote.
    try:
        return execution.run(BoundCall(call, (), {}), program.check(source, "compute"), 1)[0]
    except RepairableError as failure:
        raise failure.error from None


def run_without_grants(parent: Agent, script: str) -> Any:
    """`run` in a child of `parent` that can only compute, and only briefly."""
    seconds = min(parent._internals.settings.timeout, _SECONDS_WITHOUT_GRANTS)
    runner = parent.delegate("script runner", timeout=seconds, **_NO_GRANTS)
    return logged(runner, "run", script, lambda call: run(call, script))


def with_result(code: str) -> str:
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
    return syntax.parse(f"result = {ast.unparse(value)}").body[0]
