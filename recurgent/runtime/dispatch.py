"""The path of one call, from its arguments to its log line."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..errors import ExecutionError, FrozenError
from ..programs import records
from ..programs.method_store import StoredProgram
from ..signatures.previews import brief
from . import call_log, execution, host_tools
from .bound_call import BoundCall, Outdated
from .call import Call, RepairableError
from .call_locks import Deadlock
from .generation import attempts, examples
from .internals import AgentInternals
from .llm import judging
from .llm.spending import Meter

Answer = Callable[[Call, tuple[Any, ...], dict[str, Any]], Any]

_DEADLOCK_RETRIES = 100


def invoke(
    internals: AgentInternals,
    method: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    meter: Meter | None = None,
    answer: Answer | None = None,
) -> Any:
    """Answer a call in a transaction of its own, and log it whatever happens."""
    retries = 0
    while True:
        call, started = Call(internals, method, meter), time.perf_counter()
        value = None
        failure: BaseException | None = None
        try:
            value = call.run(_answer_admitted, answer or answer_call, args, kwargs)
            return value
        except Deadlock as deadlock:
            failure = deadlock
            if call.parent:
                raise
            if call.has_effects or (retries := retries + 1) > _DEADLOCK_RETRIES:
                failure = _deadlocked(call)
                raise failure from None
            time.sleep(0.001 * retries)
        except BaseException as error:
            failure = error
            raise
        finally:
            if not call.example_run:
                _conclude(call, args, kwargs, value, failure, time.perf_counter() - started)


def _deadlocked(call: Call) -> ExecutionError:
    error = ExecutionError(
        f"{call.internals.label}.{call.method} and a call in another thread each waited for an agent "
        "that the other held. Nothing was committed; call it again."
    )
    error.retriable = True
    return error


def _answer_admitted(
    call: Call, answer: Answer, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if call.parent:
        with call.spending():
            for meter in call.meters:
                meter.admit(call.depth)
    return answer(call, args, kwargs)


def answer_call(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    declared = call.internals.declaration.methods.get(call.method or "")
    if declared and declared.is_judge:
        return judging.judge(call, args, kwargs)
    bound = BoundCall(call, args, kwargs)
    if call.example_run and (candidate := call.example_run.candidate_for(bound)):
        return examples.run_candidate(bound, candidate)
    failed: StoredProgram | None = None
    has_turn = False
    while True:
        stored = bound.find() if failed else bound.find_quickly()
        if stored and not (failed and failed.program.id == stored.program.id):
            try:
                return _reuse(bound, stored)
            except Outdated:
                continue
            except RepairableError as fault:
                if call.internals.settings.frozen:
                    raise fault.error from fault.error.__cause__
                attempts.abandon(bound, fault)
                failed = stored
        if call.internals.settings.frozen:
            raise _nothing_stored(bound)
        if has_turn:
            return attempts.write(bound, replacing=failed)
        # Whoever has the turn may be writing this very program, so look again afterwards.
        bound.method_store.lock.take(call)
        has_turn = True


def _reuse(bound: BoundCall, stored: StoredProgram) -> Any:
    unrepaired = bound.internals.unrepaired
    if unrepaired and bound.method_store in unrepaired:
        question, fault = unrepaired[bound.method_store]
        if (question, fault.code) == (records.pin(bound.packed), stored.program.code):
            bound.confirm()
            del unrepaired[bound.method_store]
            raise fault
    if not stored.is_verified:
        examples.verify_stored(bound, stored)
    value, tree = execution.run(bound, stored.program)
    stored.is_warm = True
    if stored.calls_to_watch:
        examples.remember(bound, stored, tree)
    return value


def _nothing_stored(bound: BoundCall) -> FrozenError:
    near = bound.method_store.programs()
    if near and near[-1].only_for:
        reason = "its stored program ignores an argument, and was written for another value"
    elif near:
        reason = f"its stored program needs the state {', '.join(near[-1].needs)}"
    else:
        reason = (
            f"{bound.internals.store.folder.where('') or 'the store'} has no usable program for these "
            "arguments and this declaration"
        )
    return FrozenError(
        f"{bound.internals.label}.{bound.method} is frozen, and {reason}. Run it once without `frozen`."
    )


def _conclude(
    call: Call,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    value: Any,
    failure: BaseException | None,
    seconds: float,
) -> None:
    internals, redact = call.internals, call.internals.redact
    summary = {
        "method": call.method,
        "args": [brief(arg, redact) for arg in args] if len(args) < 9 else brief(args, redact),
        "kwargs": brief(kwargs, redact) if kwargs else {},
        "result": brief(value, redact),
    }
    if failure is None and not (call.caller and call.caller.internals is internals):
        internals.recent_calls.append(summary)
    if internals.settings.log:
        call_log.write(call, summary, failure, seconds)
    if internals.memories:
        host_tools.conclude(call, host_tools.Ended(args, kwargs, value, failure))
