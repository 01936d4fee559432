"""The path of one call, from its arguments to its log line."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..errors import ExecutionError, FrozenError
from . import examples, execution, judging, lending, log, records, writing
from .call import Call, Fault
from .core import Core
from .previews import brief
from .shelf import Kept
from .spending import Meter
from .task import Outdated, Task
from .turns import Deadlock

Answer = Callable[[Call, tuple[Any, ...], dict[str, Any]], Any]

_DEADLOCK_RETRIES = 100


def invoke(
    core: Core,
    method: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    meter: Meter | None = None,
    answer: Answer | None = None,
) -> Any:
    """Answer a call in a transaction of its own, and log it whatever happens."""
    retries = 0
    while True:
        call, started = Call(core, method, meter), time.perf_counter()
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
            if not call.trial:
                _conclude(call, args, kwargs, value, failure, time.perf_counter() - started)


def _deadlocked(call: Call) -> ExecutionError:
    error = ExecutionError(
        f"{call.core.label}.{call.method} and a call in another thread each waited for an agent "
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
    declared = call.core.declaration.methods.get(call.method or "")
    if declared and declared.is_judge:
        return judging.judge(call, args, kwargs)
    task = Task(call, args, kwargs)
    if call.trial and (candidate := call.trial.candidate_for(task)):
        return examples.run_candidate(task, candidate)
    failed: Kept | None = None
    has_turn = False
    while True:
        kept = task.find() if failed else task.find_quickly()
        if kept and not (failed and failed.program.id == kept.program.id):
            try:
                return _reuse(task, kept)
            except Outdated:
                continue
            except Fault as fault:
                if call.core.settings.frozen:
                    raise fault.error from fault.error.__cause__
                writing.abandon(task, fault)
                failed = kept
        if call.core.settings.frozen:
            raise _nothing_stored(task)
        if has_turn:
            return writing.write(task, replacing=failed)
        # Whoever has the turn may be writing this very program, so look again afterwards.
        task.shelf.turn.take(call)
        has_turn = True


def _reuse(task: Task, kept: Kept) -> Any:
    unrepaired = task.core.unrepaired
    if unrepaired and task.shelf in unrepaired:
        question, fault = unrepaired[task.shelf]
        if (question, fault.code) == (records.pin(task.packed), kept.program.code):
            task.confirm()
            del unrepaired[task.shelf]
            raise fault
    if not kept.is_verified:
        examples.verify_kept(task, kept)
    value, tree = execution.run(task, kept.program)
    kept.is_warm = True
    if kept.calls_to_watch:
        examples.remember(task, kept, tree)
    return value


def _nothing_stored(task: Task) -> FrozenError:
    near = task.shelf.kept()
    if near and near[-1].only_for:
        reason = "its stored program ignores an argument, and was written for another value"
    elif near:
        reason = f"its stored program needs the state {', '.join(near[-1].needs)}"
    else:
        reason = (
            f"{task.core.store.folder.where('') or 'the store'} has no usable program for these "
            "arguments and this declaration"
        )
    return FrozenError(
        f"{task.core.label}.{task.method} is frozen, and {reason}. Run it once without `frozen`."
    )


def _conclude(
    call: Call,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    value: Any,
    failure: BaseException | None,
    seconds: float,
) -> None:
    core, redact = call.core, call.core.redact
    summary = {
        "method": call.method,
        "args": [brief(arg, redact) for arg in args] if len(args) < 9 else brief(args, redact),
        "kwargs": brief(kwargs, redact) if kwargs else {},
        "result": brief(value, redact),
    }
    if failure is None and not (call.caller and call.caller.core is core):
        core.recent_calls.append(summary)
    if core.settings.log:
        log.write(call, summary, failure, seconds)
    if core.memories:
        lending.conclude(call, lending.Ended(args, kwargs, value, failure))
