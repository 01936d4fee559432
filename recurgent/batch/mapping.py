"""`recurgent.map`, and the shipping of its batches to an executor."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future
from typing import Any

from ..errors import ExecutionError, UsageError
from ..notices import Progress, notice_once
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.functions import method_of
from ..runtime.generation import examples
from ..sandbox.shared.wire import WireError
from . import remote
from .batches import FIRST_BATCH, LARGEST_BATCH, Batches, Plan, accept_all, outside_any_call

SHIPMENTS_IN_FLIGHT = 64

_Shipment = tuple[Plan, Future[remote.Report]]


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
        mapping = _Shipments(internals, name, progress)
        if executor is None:
            mapping.run_here(iter(items))
        else:
            size = min(total // SHIPMENTS_IN_FLIGHT + 1, LARGEST_BATCH) if total else FIRST_BATCH
            mapping.run_on(_as_executor(executor), iter(items), size)
    return mapping.results


def _as_executor(executor: Any) -> Any:
    if hasattr(executor, "get_executor"):  # Dask, which would otherwise merge equal batches.
        return executor.get_executor(pure=False)
    if not hasattr(executor, "submit"):
        raise UsageError("`executor` is a concurrent.futures executor or a Dask client.")
    return executor


class _Shipments(Batches):
    def run_on(self, executor: Executor, items: Iterator[Any], size: int) -> None:
        for first in itertools.islice(items, 1):
            self._run_alone(first)  # The program is written here, once.
        in_flight: deque[tuple[list[Any], _Shipment | None]] = deque()
        try:
            while True:
                while len(in_flight) < SHIPMENTS_IN_FLIGHT and (
                    batch := [*itertools.islice(items, size)]
                ):
                    in_flight.append((batch, self._ship(executor, batch)))
                if not in_flight:
                    return
                batch, shipment = in_flight.popleft()
                if shipment is None:
                    self.run_here(iter(batch))
                elif rest := batch[self._collect(batch, *shipment) :]:
                    in_flight.appendleft((rest, self._ship(executor, rest)))
        finally:
            for _, shipment in in_flight:
                if shipment:
                    shipment[1].cancel()

    def _ship(self, executor: Executor, batch: list[Any]) -> _Shipment | None:
        plan = self._plan(batch)
        if plan is None:
            return None
        stored, trees, _ = plan
        if remote.needs_host(stored.program, self._internals.host_tools.functions):
            notice_once(
                f"{self._internals.label}.{self._method} asks a model, or calls tools or methods, "
                "so it runs here and not on the executor"
            )
            return None
        bound = Call(self._internals, self._method).run(BoundCall, (batch[0],), {})
        state = Call(self._internals).run(
            lambda call: {key: call.read(self._internals, key) for key in stored.program.state_read}
        )
        try:
            with outside_any_call():
                packed = examples.packed_state(self._internals, state)
        except WireError:
            return None
        job = remote.Job(
            self._internals.profile,
            stored.program.source,
            self._internals.settings.timeout,
            {
                "args": bound.packed[0],
                "kwargs": bound.packed[1],
                "state": packed,
                "types": [
                    self._internals.codec.classes.pack(kind) for kind in _known_classes(bound)
                ],
            },
            trees,
        )
        return plan, executor.submit(job.run)

    def _collect(self, batch: list[Any], plan: Plan, future: Future[remote.Report]) -> int:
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
                f"{self._internals.label}.{self._method} changes the agent's state, so its items cannot "
                "run side by side. Leave out `executor`."
            )

        def perform(bound: BoundCall) -> tuple[list[Any], Exception | None]:
            bound.call.program, bound.call.originals = plan.stored.program, plan.originals
            reported = None if report.failure is None else ExecutionError(report.failure)
            values, failure = accept_all(bound, plan.stored, report.results, reported)
            bound.call.has_effects = report.last_effect >= len(values)
            return values, failure

        return self._settle(batch, perform)


def _known_classes(bound: BoundCall) -> list[Any]:
    return [*bound.contract.classes, *bound.internals.codec.classes.known.values()]
