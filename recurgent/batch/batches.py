"""Many items through one program, a batch at a time."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..errors import ExecutionError, RecurgentError, UsageError
from ..notices import Progress
from ..programs.method_store import StoredProgram
from ..programs.recorded_calls import CALLS_KEPT
from ..runtime import dispatch, execution, fit, storing
from ..runtime.agent import Outcome, failed
from ..runtime.attempts import RepairableError
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call, current
from ..runtime.internals import AgentInternals
from ..runtime.llm.spending import Meter
from ..runtime.originals import Original
from ..sandbox.shared.wire import Tree, WireError
from ..signatures.previews import preview
from ..signatures.validation import Mismatch

FIRST_BATCH, LARGEST_BATCH = 256, 8192


class Plan(NamedTuple):
    """The program for a batch, and its items packed as far as the first unfit one."""

    stored: StoredProgram
    trees: list[Tree]
    originals: list[Original] | None


class Batches:
    """Runs the items of one `map` in this process, and collects `results` in their order."""

    def __init__(self, internals: AgentInternals, method: str, progress: Progress) -> None:
        self._internals, self._method, self._progress = internals, method, progress
        self._meter = Meter(internals.settings.budget)
        self._tolerant = internals.settings.tolerant and current.get() is None
        self.results: list[Any] = []

    def run_here(self, items: Iterator[Any]) -> None:
        waiting: list[Any] = []
        size = FIRST_BATCH
        while waiting := [*waiting, *itertools.islice(items, max(size - len(waiting), 0))]:
            batch = waiting[:size]
            done = self._run_batch(batch)
            size = min(size * 4, LARGEST_BATCH) if done == len(batch) else done * 2
            waiting = waiting[done:]

    def _run_alone(self, item: Any) -> None:
        """Answer one item as an ordinary call, which may write or repair the program."""
        try:
            self._extend([self._invoke(item)])
        except RecurgentError as error:
            self._give_up(item, error)

    def _run_batch(self, batch: list[Any]) -> int:
        """Answer some of the batch, at least one item, and say how many."""
        plan = self._plan(batch) if len(batch) > 1 else None
        if plan is None:
            self._run_alone(batch[0])
            return 1
        stored, trees, originals = plan

        def perform(bound: BoundCall) -> tuple[list[Any], Exception | None]:
            bound.call.originals = originals
            results, failure = execution.perform(bound, stored.program, items=trees)
            values, failure = accept_all(bound, results, failure)
            if values and failure and bound.call.transaction.writes:
                # The failed item's changes are mixed with the others', so those run again.
                # That is safe, because a worker stops after the first item that has an effect.
                bound.call.transaction.roll_back()
                results, _ = execution.perform(bound, stored.program, items=trees[: len(values)])
                if len(results) < len(values):
                    raise ExecutionError("The program did not repeat its own results.")
                values, _ = accept_all(bound, results, None)
            _record(bound, stored, trees, results[: len(values)])
            return values, failure

        return self._settle(batch[: len(trees)], perform)

    def _settle(
        self, batch: list[Any], perform: Callable[[BoundCall], tuple[list[Any], Exception | None]]
    ) -> int:
        """Take a batch's values as one logged call, then see to the item that stopped it."""
        calls: list[Call] = []
        stopped_by: list[Exception] = []

        def answer(call: Call, *_: Any) -> list[Any]:
            calls.append(call)
            values, failure = perform(BoundCall(call, (batch[0],), {}))
            call.batch_size = len(values)
            stopped_by[:] = [failure] if failure else []
            if failure and not values:
                raise _error_of(failure)
            return values

        try:
            values = self._invoke(batch, answer)
        except RecurgentError as error:
            if stopped_by:
                values = []
            elif calls and calls[-1].transaction.has_effects:
                error.add_note(f"It may have been any of the {len(batch):,} items from there on.")
                for item in batch:
                    self._give_up(item, error)
                return len(batch)
            else:
                # The worker died without saying which item was to blame, so each runs alone.
                for item in batch:
                    self._run_alone(item)
                return len(batch)
        self._extend(values)
        if not stopped_by:
            return len(values)
        if calls[-1].transaction.has_effects:
            self._give_up(batch[len(values)], _error_of(stopped_by[0]))
        else:
            self._run_alone(batch[len(values)])
        return len(values) + 1

    def _plan(self, batch: list[Any]) -> Plan | None:
        internals, declared = self._internals, self._internals.declaration.methods.get(self._method)

        def find(call: Call) -> StoredProgram | None:
            try:
                bound = BoundCall(call, (batch[0],), {})
            except UsageError:
                return None
            return None if bound.method_store in internals.unrepaired else fit.find(bound)

        stored = Call(internals, self._method).run(find)
        if stored is None or stored.only_for or not stored.is_verified:
            return None
        check = None
        if declared:
            first = next(iter(declared.signature.parameters.values()))
            if first.kind is first.VAR_POSITIONAL:
                return None
            check = declared.expectations.get(first.name)

        def pack(scope: Call) -> Plan | None:
            trees, scope.agents = [], {}
            with contextlib.suppress(Mismatch, WireError):
                for item in batch:
                    tree = internals.codec.pack(check.check(item) if check else item)
                    # An item that holds an agent is answered by a call of its own.
                    if scope.agents:
                        break
                    trees.append(tree)
            return Plan(stored, trees, scope.originals) if trees else None

        return Call(internals).run(pack)

    def _invoke(self, argument: Any, answer: dispatch.Answer = dispatch.answer_call) -> Any:
        return dispatch.invoke(self._internals, self._method, (argument,), {}, self._meter, answer)

    def _extend(self, values: list[Any]) -> None:
        self.results += [Outcome("ok", value) for value in values] if self._tolerant else values
        self._progress.update(len(self.results))

    def _give_up(self, item: Any, error: RecurgentError) -> None:
        if self._tolerant:
            self.results.append(failed(error))
            return
        error.index, error.results = len(self.results), self.results
        error.args = (f"Item {error.index}, {self._internals.redact(preview(item))}: {error}",)
        raise error


def accept_all(
    bound: BoundCall, trees: list[Tree], failure: Exception | None
) -> tuple[list[Any], Exception | None]:
    """The values up to the first that breaks the contract, and the failure that ends them."""
    values = []
    try:
        for tree in trees:
            values.append(execution.accept(bound, tree))
    except RepairableError as mismatch:
        return values, mismatch
    return values, failure


def _record(
    bound: BoundCall, stored: StoredProgram, items: list[Tree], results: list[Tree]
) -> None:
    if (
        bound.method_store.calls.watched[stored.entry.slot].room > 0
        and not bound.call.transaction.writes
    ):
        args, kwargs = bound.packed
        pairs = itertools.islice(zip(items, results, strict=False), CALLS_KEPT)
        storing.record_calls(bound, stored, [(([i, *args[1:]], kwargs), r) for i, r in pairs])


def _error_of(failure: Exception) -> RecurgentError:
    error = failure.error if isinstance(failure, RepairableError) else failure
    assert isinstance(error, RecurgentError)
    return error
