"""Runs a program in the sandbox, and decides what each way of failing means."""

from __future__ import annotations

import ast
import errno
import functools
import importlib.util
import sys
from typing import Any, NamedTuple

from ..errors import (
    ContractViolationError,
    DeniedError,
    ExecutionError,
    InvalidCodeError,
    RecurgentError,
    Refused,
    UsageError,
)
from ..notices import to_stderr
from ..programs.program import Program, parse, undefined_names
from ..sandbox.session import Session, WorkerLost
from ..sandbox.shared.channel import FrameTooLarge
from ..sandbox.shared.grants import denied
from ..sandbox.shared.messages import CallsNotKept, Failure
from ..sandbox.shared.objects import ATOMS, reuse, survey
from ..sandbox.shared.wire import Tree, WireError
from ..signatures.previews import cut
from ..signatures.validation import Mismatch
from . import masking
from .attempts import STREAM_ADVICE, Attempt, Evidence, RepairableError
from .bound_call import BoundCall
from .call import Call
from .effects.record import Step, listed
from .llm.spending import Usage
from .state_requests import UnusableState
from .values import libraries
from .values.arguments import Items
from .values.originals import runs_own_code
from .worker_requests import WorkerRequests

ASK_IS_OFF = (
    "The program uses `ask`, which asks=False forbids. It must be written again, to compute its "
    "result without a model."
)

_WORKERS_TRIED = 3
# A sound program must not be rewritten because something keeps killing workers, so more are
# tried for as long as that costs little.
_CHEAP_WORKERS_TRIED, _CHEAP_SECONDS = 12, 1
_ALWAYS_IMPORTABLE = sys.stdlib_module_names | {"recurgent"}


class Results(NamedTuple):
    """What a run gave, before the contract is checked: one result, or one for each item."""

    trees: list[Tree]
    values: list[Any]


def run(bound: BoundCall, program: Program, attempt: int = 0) -> tuple[Any, Tree]:
    """The checked result, and the tree that it came as. Changes are left in the transaction."""
    (trees, values), failure = perform(bound, program, attempt)
    if failure:
        raise failure
    if len(values) != 1:
        raise RepairableError(ExecutionError("The program's process sent a malformed report."))
    if bound.call.record and (owed := [*bound.call.record.owed]):
        raise _left_out(bound, owed)
    is_checked = bound.contract.declared or bound.contract.deliverable is not None
    value = accept(bound, values[0]) if is_checked else values[0]
    args, kwargs = bound.packed_as_given()
    result = trees[0] if value is values[0] else as_delivered(bound, value, trees[0])
    bound.call.transaction.answered = [bound.method, args, kwargs, result]
    return value, trees[0]


def _left_out(bound: BoundCall, owed: list[Step]) -> RepairableError:
    """The error for a repair that skipped an effect, of which its result might then not tell."""
    headline = f"A new program for {bound.call.title} left out a call that has been made"
    return RepairableError(ExecutionError(f"{headline}: {listed(owed)}.").headed(headline))


def as_delivered(bound: BoundCall, value: Any, tree: Tree) -> Tree:
    """The tree of a result that its annotation converted, or else the tree that it came as."""
    if survey([value]).has_converted:  # Packing an iterator would use it up.
        return tree
    try:
        return bound.internals.codec.pack(value)
    except WireError:
        return tree


def perform(
    bound: BoundCall, program: Program, attempt: int = 0, items: Items | None = None
) -> tuple[Results, Exception | None]:
    """Run the call, or a batch of items. Gives the results, and the failure that ended them."""
    call = bound.call
    call.attempt = Attempt.of(program, attempt)
    _prepare(bound, program)
    for tried in range(1, _CHEAP_WORKERS_TRIED + 1):
        requests, usage = WorkerRequests(bound, program), call.budget.meters[-1].usage
        session = Session(requests)
        try:
            report = session.run(program.source, requests.job(program, items))
            break
        except FrameTooLarge as error:
            raise UsageError(f"The arguments of {bound.method} are too large: {error}") from None
        except libraries.NotLoadable:
            if not call.start_over():
                raise
        except WorkerLost:
            # The worker may have been killed from outside, so the run is repeated in another.
            is_hopeless = tried >= _WORKERS_TRIED and _was_costly(call, usage)
            if is_hopeless or not call.start_over():
                return Results([], []), _crashed(call)
        finally:
            call.deadline.clear()
    else:
        return Results([], []), _crashed(call)
    if items and not call.acting_items:
        # A worker ends a batch with the first item that reaches the host.
        last = len(report.results) - (not report.failure)
        call.acting_items = range(last, last + 1)
    failure = _interpret(bound, program, report.failure, session) if report.failure else None
    if failure or requests.replies:
        ended = report.failure or Failure("", "")
        evidence = Evidence(ended.line, ended.variables or {}, requests.replies)
        call.attempt = call.attempt._replace(evidence=evidence)
    if failure and not report.results:
        return Results([], []), failure
    try:
        numbered = requests.apply(report.changes)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        return Results([], []), failure or _unfit_change(error)
    results, unfit = unpack_results(bound, report.results, numbered)
    try:
        requests.settle(results.values)
    except RepairableError as error:
        return Results([], []), error
    except Mismatch as error:
        return Results([], []), _unfit_change(error)
    return results, unfit or failure


def unpack_results(
    bound: BoundCall, trees: list[Tree], numbered: dict[int, Any]
) -> tuple[Results, Exception | None]:
    """The results up to the first that cannot be built. `numbered` has some as values already."""
    if ATOMS.issuperset(map(type, trees)):
        return Results(trees, trees), None
    results, codec = Results([*trees], [*trees]), bound.internals.codec
    # The tree of a record whose class computes a field must have that field, too.
    packs_anew = any(map(runs_own_code, [*codec.classes.known.values()]))
    for index, tree in enumerate(trees):
        try:
            value = numbered[index] if index in numbered else codec.unpack(tree)
        except WireError as error:
            return Results(results.trees[:index], results.values[:index]), _unfit(bound, error)
        results.values[index] = value
        if packs_anew:
            results.trees[index] = as_delivered(bound, value, tree)
    return results, None


def accept(bound: BoundCall, value: Any) -> Any:
    """A result as its annotation converts it, if it keeps the contract."""
    caller = bound.call.caller
    is_sibling = caller is not None and caller.internals is bound.internals
    try:
        checked = bound.contract.check(value, delivered=not is_sibling)
    except Mismatch as mismatch:
        raise _unfit(bound, mismatch) from None
    return value if checked is value else reuse(value, checked, is_checked=True)


def _unfit(bound: BoundCall, error: Exception) -> RepairableError:
    headline = f"The result of {bound.method} does not fit its contract"
    return RepairableError(ContractViolationError(f"{headline}: {error}").headed(headline))


def _unfit_change(error: Exception) -> RepairableError:
    kind = ContractViolationError if isinstance(error, Mismatch) else ExecutionError
    headline = "The state or an argument cannot be changed so"
    return RepairableError(kind(f"{headline}: {error}").headed(headline))


@functools.lru_cache(maxsize=512)
def uses_ask(code: str) -> bool:
    """Whether a program names the `ask` that it is given, directly or through `recurgent`."""
    nodes = [*ast.walk(parse(code))]
    aliases = (node for node in nodes if isinstance(node, ast.alias) and node.name == "recurgent")
    libraries = {alias.asname or alias.name for alias in aliases}
    for node in nodes:
        match node:
            case ast.ImportFrom("recurgent", names) if any(it.name == "ask" for it in names):
                return True
            case ast.Attribute(ast.Name(library), "ask") if library in libraries:
                return True
    return "ask" in undefined_names(code)


def _prepare(bound: BoundCall, program: Program) -> None:
    call, internals = bound.call, bound.internals
    libraries.note_state(bound, program)
    if not internals.settings.asks and uses_ask(program.code):
        raise RepairableError(InvalidCodeError(ASK_IS_OFF))
    for package in sorted(program.imports - _ALWAYS_IMPORTABLE) if program.imports else ():
        if libraries.may_import(bound, package):
            continue
        if package in sys.modules or importlib.util.find_spec(package):
            raise denied(f"import {package}", "imports", package)
        message = f"The package {package} is not installed; use the standard library."
        raise RepairableError(InvalidCodeError(message))
    if internals.settings.verbose and program.id not in internals.shown:
        internals.shown.add(program.id)
        to_stderr(f"# {call.title}\n{program.code}\n")
    if program.varies:
        call.note_outside()


def _was_costly(call: Call, usage_before: Usage) -> bool:
    """Whether the run that has just been lost asked a model, or took long."""
    left = call.deadline.seconds_left()
    seconds = 0 if left is None else call.internals.settings.timeout - left
    return seconds > _CHEAP_SECONDS or call.budget.meters[-1].usage != usage_before


def _interpret(bound: BoundCall, program: Program, failure: Failure, session: Session) -> Exception:
    """A RepairableError where the code is to blame, and otherwise the error to raise."""
    name, message = failure.exception, cut(masking.masker(bound.call)(failure.message), 2000)
    original = session.errors.get(failure.host_request)
    misuse = isinstance(original, UsageError) and not isinstance(original, UnusableState)
    if isinstance(original, RecurgentError) and (original.needs_a_person or not misuse):
        return original
    if name == CallsNotKept.__name__:
        return UsageError(
            f"{bound.call.title} needs more of recent_calls() than there is: {message}. "
            "Keep what it needs in the state instead."
        )
    # A program may define a `Refused` of its own.
    if failure.error_type == "refused" or name == Refused.__name__:
        # A repair often refuses the very input that the first program raised ValueError for.
        return Refused.like(message, None, ["builtins:ValueError"])
    if name in bound.contract.deliberate_exceptions:
        return Refused.like(message, name, failure.classes)
    if failure.error_type == "denied":
        return DeniedError(message)
    if failure.errno in (errno.EPERM, errno.EACCES) and not original:
        return denied(f"do that ({message})")
    if failure.is_out_of_memory:
        message = f"it ran out of memory. {_memory_advice(bound.call)}"
    line = dict(enumerate(program.code.split("\n"), 1)).get(failure.line or 0)
    place = f" at line {failure.line}, `{cut(line.strip(), 200)}`" if line else ""
    headline = f"{bound.call.title} raised {name}{place}"
    error = ExecutionError.like(f"{headline}: {message}", name, failure.classes).headed(headline)
    error.__cause__ = original
    # A missing file, a 404 or the size of a result would stop any other program too.
    is_final = failure.from_outside or name == FrameTooLarge.__name__
    return error if is_final else RepairableError(error)


def _crashed(call: Call) -> RepairableError:
    message = f"The process that ran {call.title} died, perhaps for lack of memory. "
    return RepairableError(ExecutionError(message + _memory_advice(call)))


def _memory_advice(call: Call) -> str:
    cap = call.internals.settings.max_memory_mb
    return f"The cap is {cap} MB (`max_memory_mb`). {STREAM_ADVICE}"
