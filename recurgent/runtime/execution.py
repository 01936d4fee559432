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
from ..programs.program import Program
from ..sandbox.session import Session, WorkerLost
from ..sandbox.shared.channel import FrameTooLarge
from ..sandbox.shared.grants import denied
from ..sandbox.shared.wire import Tree, WireError
from ..signatures.previews import cut
from ..signatures.validation import Mismatch
from .bound_call import BoundCall
from .call import RepairableError
from .llm.spending import Usage
from .worker_requests import UnusableState, WorkerRequests

_WORKERS_TRIED = 3
# A sound program must not be rewritten because something keeps killing workers, so more are
# tried for as long as that costs little.
_CHEAP_WORKERS_TRIED, _CHEAP_SECONDS = 12, 1
_ALWAYS_IMPORTABLE = sys.stdlib_module_names | {"recurgent"}


def run(bound: BoundCall, program: Program) -> tuple[Any, Tree]:
    """The checked result, and the tree that it came as. Changes are left in the call."""
    args, kwargs = bound.packed
    results, failure = perform(bound, program, {"args": args, "kwargs": kwargs})
    if failure:
        raise failure
    if len(results) != 1:
        raise _broken_protocol(program)
    return accept(bound, program, results[0]), results[0]


def perform(
    bound: BoundCall, program: Program, job: dict[str, Any]
) -> tuple[list[Tree], Exception | None]:
    """Run a job. Gives the results so far, and the failure that ended it, if one did."""
    call, internals = bound.call, bound.internals
    call.program = program
    if not program.imports <= _ALWAYS_IMPORTABLE:
        _require_imports(bound, program)
    if internals.settings.verbose:
        _show(bound, program)
    if program.varies:
        call.note_outside()
    for tried in range(1, _CHEAP_WORKERS_TRIED + 1):
        services, usage = WorkerRequests(bound), call.meters[0].usage
        session = Session(internals.profile, services)
        try:
            report = session.run(program.source, job | services.opening(program))
            break
        except FrameTooLarge as error:
            raise UsageError(f"The arguments of {bound.method} are too large: {error}") from None
        except WorkerLost:
            # It may have been killed from outside, and a dead worker takes nothing with it.
            if call.has_effects or (tried >= _WORKERS_TRIED and _was_costly(bound, usage)):
                return [], _crashed(bound, program)
            call.roll_back()
        finally:
            call.deadline = None
    else:
        return [], _crashed(bound, program)
    if "read_files" in report:
        call.note_outside()
    try:
        failure = _failure(bound, program, report["fault"], session) if "fault" in report else None
        results = list(report["results"])
    except (LookupError, TypeError, ValueError):
        raise _broken_protocol(program) from None
    if report.get("changes"):
        try:
            services.apply(report["changes"])
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            kind = ContractViolationError if isinstance(error, Mismatch) else ExecutionError
            return [], failure or RepairableError(
                kind(f"The state cannot be changed so: {error}"), program.code
            )
    return results, failure


def _was_costly(bound: BoundCall, usage_before: Usage) -> bool:
    """Whether the run that has just been lost asked a model, or took long."""
    call, timeout = bound.call, bound.internals.settings.timeout
    seconds = time.monotonic() + timeout - call.deadline if call.deadline else 0
    return seconds > _CHEAP_SECONDS or call.meters[0].usage != usage_before


def accept(bound: BoundCall, program: Program, tree: Tree) -> Any:
    """The value of a result, if it keeps the contract."""
    caller = bound.call.caller
    is_sibling = caller is not None and caller.internals is bound.internals
    try:
        return bound.contract.check(bound.internals.codec.unpack(tree), delivered=not is_sibling)
    except (Mismatch, WireError) as mismatch:
        message = f"The result of {bound.method} does not fit its contract: {mismatch}"
        raise RepairableError(ContractViolationError(message), program.code) from None


def _require_imports(bound: BoundCall, program: Program) -> None:
    for package in sorted(program.imports - _ALWAYS_IMPORTABLE - {*bound.internals.grants.imports}):
        if package in sys.modules or importlib.util.find_spec(package):
            raise denied(f"import {package}", "imports", package)
        message = f"The package {package} is not installed; use the standard library."
        raise RepairableError(InvalidCodeError(message), program.code)


def _show(bound: BoundCall, program: Program) -> None:
    if program.id not in bound.internals.shown:
        bound.internals.shown.add(program.id)
        print(inert(f"# {bound.internals.label}.{bound.method}\n{program.code}"), file=sys.stderr)


def _failure(
    bound: BoundCall, program: Program, fault: dict[str, Any], session: Session
) -> Exception:
    """A Fault where the code is to blame, and otherwise the error to raise."""
    name, message = (
        str(fault["exception"]),
        cut(bound.internals.redact(str(fault["message"])), 2000),
    )
    original = session.errors.get(fault["host_request"])
    misuse = isinstance(original, UsageError) and not isinstance(original, UnusableState)
    if isinstance(original, RecurgentError) and not misuse:
        return original
    if fault["error_type"] == "refused" or name == Refused.__name__:  # It may define its own.
        return Refused(message)
    if name in bound.contract.deliberate_exceptions:
        refusal = Refused(message)
        refusal.exception = name
        return refusal
    if fault["error_type"] == "denied":
        return DeniedError(message)
    if fault["errno"] in (errno.EPERM, errno.EACCES) and not original:
        return denied(f"do that ({message})")
    if name == "MemoryError":
        message = f"over the cap of {bound.internals.settings.max_memory_mb} MB (`max_memory_mb`)"
    lines, line = program.code.split("\n"), fault["line"]
    place = f" at line {line}, `{cut(lines[line - 1].strip(), 200)}`" if line else ""
    error = ExecutionError(
        f"{bound.internals.label}.{bound.method} raised {name}{place}: {message}"
    )
    error.exception, error.__cause__ = name, original
    # A missing file, a 404 or the size of a result would stop any other program too.
    is_final = fault["from_outside"] or name == FrameTooLarge.__name__
    return error if is_final else RepairableError(error, program.code)


def _crashed(bound: BoundCall, program: Program) -> RepairableError:
    message = f"The process that ran {bound.internals.label}.{bound.method} died."
    return RepairableError(ExecutionError(message), program.code)


def _broken_protocol(program: Program) -> RepairableError:
    return RepairableError(
        ExecutionError("The program's process sent a malformed report."), program.code
    )
