"""`recurgent.map`, and the sending of its batches to an executor."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Sized
from concurrent.futures import Executor, Future
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from ..errors import ExecutionError, UsageError
from ..notices import Progress, notice_once
from ..runtime import execution, storing
from ..runtime.attempts import Attempt
from ..runtime.bound_call import BoundBatch
from ..runtime.call import Call
from ..runtime.functions.operations import method_of
from ..runtime.internals import AgentInternals
from ..runtime.state_requests import profile_for
from ..sandbox.shared.messages import Job
from ..sandbox.shared.wire import WireError
from ..signatures.declaration import Declared
from ..signatures.validation import Expectation, Mismatch
from . import remote
from .batches import FIRST_BATCH, LARGEST_BATCH, Batches, Plan, accept_all
from .columns import Column
from .drawing import Drawn, draw

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

BATCHES_IN_FLIGHT = 64

_Submitted = tuple[Plan, Future[remote.BatchResult]]


Result = TypeVar("Result")
_Any = Callable[..., Any]


# Columns are known by a member, because the class of a missing library would match every value.
class _PandasRows(Protocol):
    """A Series or a DataFrame of pandas."""

    @property
    def iloc(self) -> Any: ...


class _PandasIndex(Protocol):
    """An Index of pandas."""

    def get_loc(self, key: Any) -> Any: ...


class _Polars(Protocol):
    """A Series or a DataFrame of polars."""

    def estimated_size(self) -> Any: ...


class _Arrow(Protocol):
    """An array or a table of Arrow."""

    def to_pylist(self) -> Any: ...


@overload
def map(method: _Any, items: _PandasRows, executor: Any = None) -> pd.Series: ...
@overload
def map(method: _Any, items: _Polars, executor: Any = None) -> pl.Series: ...
@overload
def map(method: _Any, items: _PandasIndex | _Arrow, executor: Any = None) -> Any: ...
@overload
def map(
    method: Callable[..., Coroutine[Any, Any, Result]], items: Iterable[Any], executor: Any = None
) -> list[Result]: ...
@overload
def map(
    method: Callable[..., Result], items: Iterable[Any], executor: Any = None
) -> list[Result]: ...
def map(method: _Any, items: Any, executor: Any = None) -> Any:
    """`[method(item) for item in items]`, much faster, under one budget.

    A column of pandas, polars or Arrow gives a column, and so do the rows of a frame. A missing
    value stays missing if the method's annotation does not take None. Items that ask a model
    wait for it side by side, `concurrency` at a time.

    `executor` is a `concurrent.futures` executor or a Dask client. An error that cannot be
    repaired names its item, and has the item's `index` and the `results` before it.
    """
    internals, name = method_of(method, "map")
    declared = internals.declaration.methods.get(name)
    column = Column.of(items, skips_blanks=refuses_none(declared))
    items = items if column is None else column
    if not isinstance(items, Iterable):
        raise UsageError(f"map() takes an iterable of items, not {type(items).__name__}.")
    total = len(items) if isinstance(items, Sized) else None
    with Progress(f"{internals.label}.{name}", total) as progress:
        if executor is None:
            mapping: _Mapping = _Mapping(internals, name, progress)
        else:
            mapping = _ExecutorMapping(internals, name, progress, _as_executor(executor), total)
        mapping.column = column
        mapping.run(items)
    if column is None:
        return mapping.results
    returns = declared and not internals.settings.tolerant and declared.signature.return_annotation
    return column.of_results(mapping.results_in_place(), returns)


def refuses_none(declared: Declared | None) -> bool:
    """Whether the first parameter has an annotation that does not take None."""
    if declared and (first := declared.first_parameter):
        blank = (None,) if first.kind is first.VAR_POSITIONAL else None
        return not _takes_none(declared.expectations.get(first.name), blank)
    return False


def _takes_none(expected: Expectation | None, blank: Any) -> bool:
    try:
        if expected:
            expected.check(blank)
    except (Mismatch, TypeError, AttributeError):  # A validator may not expect None.
        return False
    return True


def _as_executor(executor: Any) -> Any:
    if hasattr(executor, "get_executor"):  # Dask, which would otherwise merge equal batches.
        return executor.get_executor(pure=False)
    if not hasattr(executor, "submit"):
        raise UsageError("`executor` is a concurrent.futures executor or a Dask client.")
    return executor


class _Mapping(Batches):
    """Answers the items of an iterable in this process, as they are drawn."""

    @property
    def may_change_items(self) -> bool:
        declared = self._internals.declaration.methods.get(self._method)
        return not declared or _takes_none(declared.expectations.get("return"), None)

    def run(self, items: Iterable[Any]) -> None:
        if error := draw(items, self):
            if not hasattr(error, "results"):
                vars(error).update(index=len(self.results), results=self.results)
            raise error

    def room(self) -> int:
        return self.size

    def take(self, drawn: Drawn) -> None:
        self._run_drawn(drawn)

    def finish(self) -> None:
        """Everything that was taken has been answered already."""

    def _run_drawn(self, drawn: Drawn) -> None:
        items, changed_before = drawn.as_they_were(), self.changes_items
        self.changes_items = False
        self.run_here(items)
        if self.changes_items and drawn.has_moved_on:
            raise UsageError(
                f"{self._internals.label}.{self._method} changes an item in place, but the "
                "iterable had changed that item again by then. Call the method in a loop."
            )
        self.changes_items |= changed_before


class _ExecutorMapping(_Mapping):
    """Sends batches to an executor. One that needs its agent runs in this process."""

    def __init__(
        self,
        internals: AgentInternals,
        method: str,
        progress: Progress,
        executor: Executor,
        total: int | None,
    ) -> None:
        super().__init__(internals, method, progress)
        self._executor = executor
        self._room = min(total // BATCHES_IN_FLIGHT + 1, LARGEST_BATCH) if total else FIRST_BATCH
        self._in_flight: deque[tuple[Drawn, _Submitted | None]] = deque()

    def run(self, items: Iterable[Any]) -> None:
        try:
            super().run(items)
        finally:
            for _, submitted in self._in_flight:
                if submitted:
                    submitted[1].cancel()

    def room(self) -> int:
        return self.size if self.overlaps else self._room

    def take(self, drawn: Drawn) -> None:
        if not self.results:
            self._run_drawn(drawn.first())  # The first item has the program written, once.
            if not (drawn := drawn.after(1)).items:
                return
        if self.changes_items or self.overlaps:
            self.finish()
            self._run_drawn(drawn)
            return
        self._in_flight.append((drawn, self._submit(drawn.as_they_were())))
        self.finish(leaving=BATCHES_IN_FLIGHT - 1)

    def finish(self, leaving: int = 0) -> None:
        while len(self._in_flight) > leaving:
            drawn, submitted = self._in_flight.popleft()
            done = self._collect(drawn, *submitted) if submitted else None
            if done is None:
                self._run_drawn(drawn)
            elif (rest := drawn.after(done)).items:
                self._in_flight.appendleft((rest, self._submit(rest.as_they_were())))

    def _submit(self, batch: list[Any]) -> _Submitted | None:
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
        bound = Call(internals, self._method).run(BoundBatch, batch[0])

        def pack_state(scope: Call) -> dict[str, Any] | None:
            scope.originals, scope.agents = originals, {}
            state = {key: scope.read(internals, key) for key in program.state_read}
            with contextlib.suppress(WireError):
                packed = storing.packed_state(internals, state)
                return None if scope.agents else packed  # A state that holds an agent stays here.
            return None

        originals = plan.originals or []
        scope = Call(internals)
        packed = scope.run(pack_state)
        if packed is None:
            return None
        plan = plan._replace(originals=scope.originals)
        classes = internals.codec.classes
        types = [classes.pack(kind) for kind in (*bound.contract.classes, *classes.known.values())]
        job = Job((0, internals.role), *bound.packed, packed, types=types, items=plan.items.trees)
        limits = profile_for(internals, program), internals.settings.timeout
        return plan, self._executor.submit(remote.run, *limits, program.source, job)

    def _collect(self, drawn: Drawn, plan: Plan, future: Future[remote.BatchResult]) -> int | None:
        """How many of the items are answered now, or None if they must run in this process."""
        batch = drawn.as_they_were()
        try:
            report = future.result()
        except Exception as error:
            lost = ExecutionError(f"The executor lost a batch: {type(error).__name__}: {error}")
            lost.retriable, lost.__cause__ = True, error
            for item in batch:
                self._give_up(item, lost)
            return len(batch)
        if report.changes_state or (report.changes_items and report.last_effect >= 0):
            changed = "the agent's state" if report.changes_state else "its items in place"
            raise UsageError(
                f"{self._internals.label}.{self._method} changes {changed}, so its "
                "items cannot run side by side. Leave out `executor`."
            )
        if report.changes_items:
            return None

        def perform(bound: BoundBatch) -> tuple[list[Any], Exception | None]:
            bound.call.attempt = Attempt.of(plan.stored.program)
            bound.call.originals = plan.originals
            reported = None if report.failure is None else ExecutionError(report.failure)
            results, unfit = execution.unpack_results(bound, report.results, {})
            values, failure = accept_all(bound, plan.items, results, unfit or reported)
            bound.call.acting_items = range(len(values), report.last_effect + 1)
            bound.call.note_outside(effect=bool(bound.call.acting_items))
            return values, failure

        return self._settle(batch, perform)
