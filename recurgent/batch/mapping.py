"""`recurgent.map`, and the sending of its batches to an executor."""

from __future__ import annotations

import contextvars
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future
from typing import Any

from ..errors import ExecutionError, UsageError
from ..notices import Progress, notice_once
from ..runtime import storing
from ..runtime.attempts import Attempt
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.functions import method_of
from ..sandbox.shared.messages import Job
from ..sandbox.shared.wire import WireError
from . import remote
from .batches import FIRST_BATCH, LARGEST_BATCH, Batches, Plan, accept_all

BATCHES_IN_FLIGHT = 64

_Submitted = tuple[Plan, Future[remote.BatchResult]]


def map(method: Callable[..., Any], items: Iterable[Any], executor: Any = None) -> list[Any]:
    """`[method(item) for item in items]`, much faster, under one budget.

    `executor` is a `concurrent.futures` executor or a Dask client. An error that cannot be
    repaired names its item, and has the item's `index` and the `results` before it.
    """
    internals, name = method_of(method, "map")
    if not isinstance(items, Iterable):
        raise UsageError(f"map() takes an iterable of items, not {type(items).__name__}.")
    total = len(items) if isinstance(items, Sized) else None
    with Progress(f"{internals.label}.{name}", total) as progress:
        mapping = _ExecutorBatches(internals, name, progress)
        if executor is None:
            mapping.run_here(iter(items))
        else:
            size = min(total // BATCHES_IN_FLIGHT + 1, LARGEST_BATCH) if total else FIRST_BATCH
            mapping.run_on(_as_executor(executor), iter(items), size)
    return mapping.results


def _as_executor(executor: Any) -> Any:
    if hasattr(executor, "get_executor"):  # Dask, which would otherwise merge equal batches.
        return executor.get_executor(pure=False)
    if not hasattr(executor, "submit"):
        raise UsageError("`executor` is a concurrent.futures executor or a Dask client.")
    return executor


class _ExecutorBatches(Batches):
    """Also sends batches to an executor. One that needs its agent runs in this process."""

    def run_on(self, executor: Executor, items: Iterator[Any], size: int) -> None:
        for first in itertools.islice(items, 1):
            self._run_alone(first)  # The program is written here, once.
        in_flight: deque[tuple[list[Any], _Submitted | None]] = deque()
        try:
            while True:
                while len(in_flight) < BATCHES_IN_FLIGHT and (
                    batch := [*itertools.islice(items, size)]
                ):
                    in_flight.append((batch, self._submit(executor, batch)))
                if not in_flight:
                    return
                batch, submitted = in_flight.popleft()
                if submitted is None:
                    self.run_here(iter(batch))
                elif rest := batch[self._collect(batch, *submitted) :]:
                    in_flight.appendleft((rest, self._submit(executor, rest)))
        finally:
            for _, submitted in in_flight:
                if submitted:
                    submitted[1].cancel()

    def _submit(self, executor: Executor, batch: list[Any]) -> _Submitted | None:
        plan = self._plan(batch)
        if plan is None:
            return None
        internals, program = self._internals, plan.stored.program
        if remote.needs_its_agent(program, internals.host_tools):
            notice_once(
                f"{internals.label}.{self._method} asks a model, or calls tools or methods, "
                "so it runs here and not on the executor"
            )
            return None
        bound = Call(internals, self._method).run(BoundCall, (batch[0],), {})
        state = Call(internals).run(
            lambda call: {key: call.read(internals, key) for key in program.state_read}
        )
        try:
            # Outside any call an agent cannot be packed, so a state that holds one stays here.
            packed = contextvars.Context().run(storing.packed_state, internals, state)
        except WireError:
            return None
        classes = internals.codec.classes
        types = [classes.pack(kind) for kind in (*bound.contract.classes, *classes.known.values())]
        job = Job((0, internals.role), *bound.packed, packed, types=types, items=plan.trees)
        limits = internals.profile, internals.settings.timeout
        return plan, executor.submit(remote.run, *limits, program.source, job)

    def _collect(self, batch: list[Any], plan: Plan, future: Future[remote.BatchResult]) -> int:
        try:
            report = future.result()
        except Exception as error:
            lost = ExecutionError(f"The executor lost a batch: {type(error).__name__}: {error}")
            lost.retriable, lost.__cause__ = True, error
            for item in batch:
                self._give_up(item, lost)
            return len(batch)
        if report.changes_state:
            raise UsageError(
                f"{self._internals.label}.{self._method} changes the agent's state, so its "
                "items cannot run side by side. Leave out `executor`."
            )

        def perform(bound: BoundCall) -> tuple[list[Any], Exception | None]:
            bound.call.attempt = Attempt.of(plan.stored.program)
            bound.call.originals = plan.originals
            reported = None if report.failure is None else ExecutionError(report.failure)
            values, failure = accept_all(bound, report.results, reported)
            bound.call.note_outside(effect=report.last_effect >= len(values))
            return values, failure

        return self._settle(batch, perform)
