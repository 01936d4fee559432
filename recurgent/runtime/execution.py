"""Runs a program in the sandbox, and decides what each way of failing means."""

from __future__ import annotations

import errno
import importlib.util
import sys
import time
from typing import Any

from ..errors import (
    ContractViolationError,
    DeniedError,
    ExecutionError,
    InvalidCodeError,
    RecurgentError,
    Refused,
    UsageError,
)
from ..notices import inert
from ..sandbox.channel import FrameTooLarge
from ..sandbox.grants import denied
from ..sandbox.session import Session, WorkerLost
from ..sandbox.wire import Tree, WireError
from .call import Fault
from .previews import cut
from .program import Program
from .services import Services, UnusableState
from .spending import Usage
from .task import Task
from .validation import Mismatch

_WORKERS_TRIED = 3
# A sound program must not be rewritten because something keeps killing workers, so more are
# tried for as long as that costs little.
_CHEAP_WORKERS_TRIED, _CHEAP_SECONDS = 12, 1
_ALWAYS_IMPORTABLE = sys.stdlib_module_names | {"recurgent"}


def run(task: Task, program: Program) -> tuple[Any, Tree]:
    """The checked result, and the tree that it came as. Changes are left in the call."""
    args, kwargs = task.packed
    results, failure = perform(task, program, {"args": args, "kwargs": kwargs})
    if failure:
        raise failure
    if len(results) != 1:
        raise _broken_protocol(program)
    return accept(task, program, results[0]), results[0]


def perform(
    task: Task, program: Program, job: dict[str, Any]
) -> tuple[list[Tree], Exception | None]:
    """Run a job. Gives the results so far, and the failure that ended it, if one did."""
    call, core = task.call, task.core
    call.program = program
    if not program.imports <= _ALWAYS_IMPORTABLE:
        _require_imports(task, program)
    if core.settings.verbose:
        _show(task, program)
    if program.varies:
        call.note_outside()
    for tried in range(1, _CHEAP_WORKERS_TRIED + 1):
        services, usage = Services(task), call.meters[0].usage
        session = Session(core.profile, services)
        try:
            report = session.run(program.source, job | services.opening(program))
            break
        except FrameTooLarge as error:
            raise UsageError(f"The arguments of {task.method} are too large: {error}") from None
        except WorkerLost:
            # It may have been killed from outside, and a dead worker takes nothing with it.
            if call.has_effects or (tried >= _WORKERS_TRIED and _was_costly(task, usage)):
                return [], _crashed(task, program)
            call.roll_back()
        finally:
            call.deadline = None
    else:
        return [], _crashed(task, program)
    if "read_files" in report:
        call.note_outside()
    try:
        failure = _failure(task, program, report["fault"], session) if "fault" in report else None
        results = list(report["results"])
    except (LookupError, TypeError, ValueError):
        raise _broken_protocol(program) from None
    if report.get("changes"):
        try:
            services.apply(report["changes"])
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            kind = ContractViolationError if isinstance(error, Mismatch) else ExecutionError
            return [], failure or Fault(
                kind(f"The state cannot be changed so: {error}"), program.code
            )
    return results, failure


def _was_costly(task: Task, usage_before: Usage) -> bool:
    """Whether the run that has just been lost asked a model, or took long."""
    call, timeout = task.call, task.core.settings.timeout
    seconds = time.monotonic() + timeout - call.deadline if call.deadline else 0
    return seconds > _CHEAP_SECONDS or call.meters[0].usage != usage_before


def accept(task: Task, program: Program, tree: Tree) -> Any:
    """The value of a result, if it keeps the contract."""
    caller = task.call.caller
    is_sibling = caller is not None and caller.core is task.core
    try:
        return task.contract.check(task.core.codec.unpack(tree), delivered=not is_sibling)
    except (Mismatch, WireError) as mismatch:
        message = f"The result of {task.method} does not fit its contract: {mismatch}"
        raise Fault(ContractViolationError(message), program.code) from None


def _require_imports(task: Task, program: Program) -> None:
    for package in sorted(program.imports - _ALWAYS_IMPORTABLE - {*task.core.grants.imports}):
        if package in sys.modules or importlib.util.find_spec(package):
            raise denied(f"import {package}", "imports", package)
        message = f"The package {package} is not installed; use the standard library."
        raise Fault(InvalidCodeError(message), program.code)


def _show(task: Task, program: Program) -> None:
    if program.id not in task.core.shown:
        task.core.shown.add(program.id)
        print(inert(f"# {task.core.label}.{task.method}\n{program.code}"), file=sys.stderr)


def _failure(task: Task, program: Program, fault: dict[str, Any], session: Session) -> Exception:
    """A Fault where the code is to blame, and otherwise the error to raise."""
    name, message = str(fault["exception"]), cut(task.core.redact(str(fault["message"])), 2000)
    original = session.errors.get(fault["host_request"])
    misuse = isinstance(original, UsageError) and not isinstance(original, UnusableState)
    if isinstance(original, RecurgentError) and not misuse:
        return original
    if fault["error_type"] == "refused" or name == Refused.__name__:  # It may define its own.
        return Refused(message)
    if name in task.contract.deliberate_exceptions:
        refusal = Refused(message)
        refusal.exception = name
        return refusal
    if fault["error_type"] == "denied":
        return DeniedError(message)
    if fault["errno"] in (errno.EPERM, errno.EACCES) and not original:
        return denied(f"do that ({message})")
    if name == "MemoryError":
        message = f"over the cap of {task.core.settings.max_memory_mb} MB (`max_memory_mb`)"
    lines, line = program.code.split("\n"), fault["line"]
    place = f" at line {line}, `{cut(lines[line - 1].strip(), 200)}`" if line else ""
    error = ExecutionError(f"{task.core.label}.{task.method} raised {name}{place}: {message}")
    error.exception, error.__cause__ = name, original
    # A missing file, a 404 or the size of a result would stop any other program too.
    is_final = fault["from_outside"] or name == FrameTooLarge.__name__
    return error if is_final else Fault(error, program.code)


def _crashed(task: Task, program: Program) -> Fault:
    message = f"The process that ran {task.core.label}.{task.method} died."
    return Fault(ExecutionError(message), program.code)


def _broken_protocol(program: Program) -> Fault:
    return Fault(ExecutionError("The program's process sent a malformed report."), program.code)
