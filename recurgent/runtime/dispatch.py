"""The path of one call: find a program and run it, or else have one written."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

from .. import descriptors
from ..errors import (
    ContractViolationError,
    ExecutionError,
    InvalidCodeError,
    ProviderError,
    Refused,
)
from ..programs.method_store import StoredProgram
from ..programs.records import Confirmed
from . import approval, execution, fit, observers, repairs, repeats, storing
from .attempts import Attempt, RepairableError
from .bound_call import BoundCall
from .call import Call, cancellation, current
from .call_locks import Deadlock, writing_lock
from .fit import evolution, futile_repairs, purposes
from .generation import Generation, examples, unrepaired
from .internals import AgentInternals
from .llm import judging
from .llm.spending import Meter
from .overlap import forks
from .overlap.early_start import NotItsTurn
from .overlap.worker_queue import queue

Answer = Callable[[Call, tuple[Any, ...], dict[str, Any]], Any]

_DEADLOCK_RETRIES = 100

forks.watch()


def answer_call(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    declared = call.internals.declaration.methods.get(call.method or "")
    if declared and declared.is_judge:
        return judging.judge(call, args, kwargs)
    bound = BoundCall(call, args, kwargs)
    if bound.contract.purpose:
        purposes.share(bound)
    if call.example_run and (candidate := call.example_run.candidate_for(bound.method_store)):
        return examples.run_candidate(bound, candidate)
    try:
        return _run_or_write(bound)
    except NotItsTurn:
        raise
    except BaseException as error:
        if call.failures and (final := unrepaired.give_up(bound, error)) is not error:
            raise final from final.__cause__
        raise


def _run_or_write(bound: BoundCall, broken: StoredProgram | None = None) -> Any:
    stored = fit.find(bound, other_than=broken) or _find_as_only_writer(bound, broken)
    if stored is None:
        return _write_and_run(bound, replacing=broken)
    try:
        return _run_stored(bound, stored)
    except RepairableError as failure:
        repairs.abandon(bound, Attempt.of(stored.program), failure.error)
    repairs.raise_if_refused_before(bound, stored)
    repairs.raise_if_model_cannot_judge(bound, stored)
    with futile_repairs.limited(bound):
        return _run_or_write(bound, broken=stored)


def _find_as_only_writer(bound: BoundCall, broken: StoredProgram | None) -> StoredProgram | None:
    """Wait for any call that is writing this method, whose program may serve this call too."""
    if evolution.return_to_served(bound) and (stored := fit.find(bound, other_than=broken)):
        return stored
    if bound.internals.settings.frozen:
        raise fit.frozen_error(bound)
    writing_lock(purposes.lock_owner(bound)).take(bound.call)
    if bound.contract.purpose and not bound.shared_purpose:
        purposes.share(bound)
    writing_lock(bound.method_store).take(bound.call)
    stored = fit.find(bound, other_than=broken)
    bound.method_store.require_whole()
    return stored


def _run_stored(bound: BoundCall, stored: StoredProgram) -> Any:
    if bound.internals.may_act or bound.call.failed_before:
        unrepaired.raise_if_known_to_fail(bound, stored)
    if not stored.is_verified:
        examples.verify_stored(bound, stored)
    value, tree = execution.run(bound, stored.program)
    if bound.call.transaction.dropped_changes and repairs.may_ask_about_dropped(bound, stored):
        return _ask_about_dropped(bound, stored)
    if not bound.internals.settings.frozen and bound.method_store.calls.room(stored.entry.slot) > 0:
        storing.record_calls(bound, stored, [(bound.packed, tree)])
    else:
        repeats.prepare(bound, stored)
    return value


def _ask_about_dropped(bound: BoundCall, stored: StoredProgram) -> Any:
    """The program works, so it serves the call after all if one request brings no better one."""
    call = bound.call
    repairs.abandon(bound, Attempt.of(stored.program), repairs.dropped_error(bound))
    writing_lock(bound.method_store).take(call)
    bound.method_store.confirm(stored, Confirmed(changes_arguments=True))
    try:
        return _write_and_run(bound, replacing=stored, attempts=1)
    except (ContractViolationError, ExecutionError, InvalidCodeError, ProviderError):
        if call.transaction.has_effects:
            raise
    call.transaction.roll_back()
    value, _ = execution.run(bound, stored.program)
    repairs.tell_of_dropped(bound)
    return value


def _write_and_run(bound: BoundCall, replacing: StoredProgram | None, attempts: int = 0) -> Any:
    """A new program is stored only once it has served this call."""
    approval.raise_if_waiting(bound)
    existing = None if replacing else fit.nearest(bound)
    generation = Generation(bound, replacing, existing)
    candidates = generation.attempts(attempts or bound.internals.settings.max_attempts)
    while True:
        attempt = generation.choose(candidates)  # This raises once the attempts are used up.
        assert attempt.program
        needs_approval = not attempt.blames_input and approval.is_needed(bound, attempt.program)
        if needs_approval and approval.could_act(bound, attempt.program):
            storing.store(bound, attempt, existing)  # It waits untried, and this raises.
        try:
            value, tree = execution.run(bound, attempt.program, attempt.number)
        except RepairableError as failure:
            repairs.abandon(bound, attempt, failure.error)
        except Refused as refused:
            if attempt.blames_input or repairs.stays_after_refusal(bound, replacing):
                raise repairs.refusal(bound, replacing, refused) from None
            # A program that refuses is working, unless it can do nothing else.
            if not attempt.program.always_raises:
                storing.store(bound, attempt, existing)
            raise
        else:
            if stored := storing.store(bound, attempt, existing):
                dropped = bound.call.transaction.dropped_changes
                if dropped and repairs.may_ask_about_dropped(bound, stored):
                    return _ask_about_dropped(bound, stored)
                storing.record_calls(bound, stored, [(bound.packed, tree)], changed_program=True)
            return value


def invoke(
    internals: AgentInternals,
    method: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    meter: Meter | None = None,
    answer: Answer = answer_call,
) -> Any:
    """Every call enters here. It runs `answer` in a transaction, and tells the observers."""
    if cancellation.get() and answer is answer_call and queue.is_needed(internals, method):
        with queue.place(internals.settings.concurrency):
            return invoke(internals, method, args, kwargs, meter)
    started, retries = time.perf_counter(), 0
    descriptors.check()
    repeat = internals.repeats.get(repeats.key_of(method, args, kwargs))
    if repeat and answer is answer_call:
        value = repeat.run(args, kwargs, started)
        if value is not repeats.MISSED:
            return value
    # The host may close 0, 1 or 2 at any time, and only a call that is no repeat opens anything.
    descriptors.fill_standard()
    if internals.keeper and not current.get():
        return _invoke_kept(internals, method, args, kwargs, meter, answer)
    while True:
        call, value = Call(internals, method, meter), None
        failure: BaseException | None = None
        try:
            observers.tell_started(call, args, kwargs)
            if call.depth:
                call.budget.admit(call.depth)
            value = call.run(answer, args, kwargs)
            return value
        except Deadlock as deadlock:
            failure = deadlock
            if call.parent:
                raise  # Only the outermost call can give up all the locks.
            if call.transaction.has_effects or (retries := retries + 1) > _DEADLOCK_RETRIES:
                failure = _deadlock_error(call.title)
                raise failure from None
            time.sleep(0.001 * retries)
        except BaseException as error:
            failure = error
            raise
        finally:
            observers.tell_ended(call, args, kwargs, value, failure, time.perf_counter() - started)


def _invoke_kept(
    internals: AgentInternals,
    method: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    meter: Meter | None,
    answer: Answer,
) -> Any:
    """The agent is stored as an outer call ends, by when `recent_calls` has this one."""
    for retries in range(_DEADLOCK_RETRIES):
        outer = Call(internals, meter=meter)
        with contextlib.suppress(Deadlock):
            return outer.run(lambda _: invoke(internals, method, args, kwargs, answer=answer))
        if outer.transaction.has_effects:
            break
        time.sleep(0.001 * retries)
    raise _deadlock_error(f"{internals.label}.{method}")


def _deadlock_error(title: str) -> ExecutionError:
    error = ExecutionError(
        f"{title} and a call in another thread each waited for an agent that the other held. "
        "Nothing was committed; call it again."
    )
    error.retriable = True
    return error
