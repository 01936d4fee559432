"""Many items through one program, a batch at a time."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..errors import ExecutionError, RecurgentError, UsageError
from ..notices import Progress
from ..programs import failures
from ..programs.method_store import StoredProgram
from ..programs.recorded_calls import CALLS_KEPT
from ..runtime import dispatch, execution, fit, repairs, storing
from ..runtime.agent import Outcome, failed
from ..runtime.attempts import Attempt, RepairableError
from ..runtime.bound_call import BoundBatch, BoundCall
from ..runtime.call import Call, current
from ..runtime.effects.record import Record
from ..runtime.execution import Results
from ..runtime.fit import futile_repairs
from ..runtime.fit.shapes import Data
from ..runtime.internals import AgentInternals
from ..runtime.llm import models
from ..runtime.llm.spending import Meter
from ..runtime.values.arguments import Items
from ..runtime.values.originals import Original
from ..runtime.values.recent_calls import Batch
from ..sandbox.shared.objects import ATOMS
from ..sandbox.shared.wire import Tree, WireError
from ..signatures.previews import preview
from ..signatures.validation import Mismatch
from .columns import Column
from .new_shapes import NewShapes
from .overlap import Overlap

FIRST_BATCH, LARGEST_BATCH = 256, 8192


class Plan(NamedTuple):
    """The program for a batch, and its items packed as far as the first unfit one."""

    stored: StoredProgram
    items: Items
    originals: list[Original] | None


class Batches:
    """Runs the items of one `map` in this process, and collects `results` in their order."""

    def __init__(self, internals: AgentInternals, method: str, progress: Progress) -> None:
        self._internals, self._method, self._progress = internals, method, progress
        settings, declared = internals.settings, internals.declaration.methods.get(method)
        self._meter = meter = Meter.for_items(settings.budget, settings.concurrency)
        progress.cost = lambda: meter.usage.in_words() if meter.usage.model_calls else ""
        self._tolerant = internals.settings.tolerant and current.get() is None
        self.results: list[Any] = []
        #: What the items come from, if its missing values are passed over.
        self.column: Column | None = None
        #: Whether changes in place have been written back to an item.
        self.changes_items = False
        #: How many items the next batch may have.
        self.size = FIRST_BATCH
        self._data: Data | None = None
        self._new_shapes = NewShapes(internals, method, self._meter)
        #: How many items of a new shape the next line of the log has to count.
        self._new_shape_rows = 0
        #: By the shape of an item, the error that ended the search for the method's first program.
        self._unwritten: dict[str, RecurgentError] = {}
        is_judge = bool(declared and declared.is_judge)
        self._overlap = Overlap(self._invoke, self._answer_alone, settings.concurrency, is_judge)
        #: For `distill`, which asks about some items in an order of its own: how many it has
        #: answered itself, and what gives an error's `index` and `results`.
        self.done_elsewhere = 0
        self.place_of_failure = self._place_of_failure

    @property
    def overlaps(self) -> bool:
        """Whether the next items wait for a model side by side, which a kept agent's cannot."""
        internals = self._internals
        is_free = not (internals.keeper or self.changes_items)
        return self._overlap.is_worthwhile and is_free and models.can_overlap(internals)

    def look_at(self, items: Iterable[Any]) -> None:
        """Note the items that are about to run, so that any prompt shows samples of them."""
        self._data = Data(items)
        self._new_shape_rows += self._new_shapes.settle(self._data)

    def results_in_place(self) -> list[Any]:
        """The results so far, with one for each missing value of a column."""
        blank = Outcome("ok") if self._tolerant else None
        return self.results if self.column is None else self.column.with_blanks(self.results, blank)

    def run_here(self, items: list[Any]) -> None:
        start = 0
        while batch := items[start : start + self.size]:
            if self.overlaps and start + 1 < len(items):
                self.size = max(self.size, FIRST_BATCH)
                start += self._run_overlapping(items[start : start + LARGEST_BATCH])
                continue
            questions = self._meter.questions
            done = self._run_batch(batch)
            if self._meter.questions > questions:
                self._overlap.note_question()
            if done < len(batch):
                self.size = done * 2
            elif done == self.size:
                self.size = min(self.size * 4, LARGEST_BATCH)
            start += done

    def _run_overlapping(self, items: list[Any]) -> int:
        """Answer some of the items, and say how many."""
        before = len(self.results)
        with contextlib.closing(self._overlap.run(items, self._tolerant)) as outcomes:
            for item, (value, error) in zip(items, outcomes, strict=False):
                if error:
                    self._give_up(item, error)
                else:
                    self._extend([value])
        return len(self.results) - before

    def _run_alone(
        self, item: Any, record: Record | None = None, failed_before: Attempt | None = None
    ) -> None:
        """Answer one item as an ordinary call, which may write or repair the program.

        `record` has what the item has already done within a batch.
        """

        def answer(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            call.record, call.failed_before = record, failed_before
            call.transaction.has_effects = record is not None
            return self._answer_alone(call, args, kwargs)

        try:
            self._extend([self._invoke(item, answer)])
        except RecurgentError as error:
            self._give_up(item, error)

    def _answer_alone(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if error := self._new_shapes.error_for(args[0]):
            raise error
        if not self._tolerant:
            return dispatch.answer_call(call, args, kwargs)
        with futile_repairs.first_tries_limited(call, args[0], self._unwritten):
            return dispatch.answer_call(call, args, kwargs)

    def _run_batch(self, batch: list[Any]) -> int:
        """Answer some of the batch, at least one item, and say how many."""
        plan = self._plan(batch) if len(batch) > 1 else None
        if plan is None:
            self._run_alone(batch[0])
            return 1
        stored, items, originals = plan

        def perform(bound: BoundBatch) -> tuple[list[Any], Exception | None]:
            bound.call.originals, transaction = originals, bound.call.transaction
            results, failure = execution.perform(bound, stored.program, items=items)
            values, failure = accept_all(bound, items, results, failure)
            if values and failure and (transaction.writes or transaction.journal):
                # The failed item's changes are mixed with the others', so those run again.
                # That is safe, because a worker stops after the first item that has an effect.
                transaction.roll_back()
                results, _ = execution.perform(bound, stored.program, 0, items.first(len(values)))
                if len(results.values) < len(values):
                    raise ExecutionError("The program did not repeat its own results.")
                values, _ = accept_all(bound, items, results, None)
            if transaction.dropped_changes and repairs.may_ask_about_dropped(bound, stored):
                # This has the items run alone, so that the model is shown the one that changed.
                raise repairs.dropped_error(bound)
            _record(bound, stored, items.trees, results.trees[: len(values)])
            return values, failure

        return self._settle(batch[: len(items.trees)], perform)

    def _settle(
        self, batch: list[Any], perform: Callable[[BoundBatch], tuple[list[Any], Exception | None]]
    ) -> int:
        """Take a batch's values as one logged call, then see to the item that stopped it."""
        calls: list[Call] = []
        stopped_by: list[Exception] = []

        def answer(call: Call, *_: Any) -> list[Any]:
            calls.append(call)
            call.is_batch = True
            values, failure = perform(BoundBatch(call, batch[0]))
            call.batch_size = len(values)
            stopped_by[:] = [failure] if failure else []
            if failure and not values:
                raise _error_of(failure)
            return values

        try:
            values = self._invoke(batch, answer)
        except RecurgentError as error:
            if stopped_by and (calls[-1].acting_items or not calls[-1].transaction.has_effects):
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
        acting = calls[-1].acting_items if calls[-1].transaction.has_effects else range(0)
        end = max(len(values) + 1, acting.stop)
        for index in range(len(values), end):
            if index in acting:
                self._resume(
                    batch[index], calls[-1], stopped_by[0] if index == len(values) else None
                )
            else:
                self._run_alone(batch[index])
        return end

    def _resume(self, item: Any, batch: Call, failure: Exception | None) -> None:
        """See to an item that has had effects in a batch, and has no result from it."""
        assert batch.record
        batch.record.rewind()
        if isinstance(failure, RepairableError):
            self._run_alone(item, batch.record, batch.attempt.failed(failure.error))
        elif failure:
            self._give_up(item, _error_of(failure))
        elif batch.record.can_answer_again:
            self._run_alone(item, batch.record)
        else:
            said = "It had acted when an earlier item of its batch failed, so it was not run again."
            self._give_up(item, ExecutionError(said))

    def _plan(self, batch: list[Any]) -> Plan | None:
        if not (batch := self._new_shapes.answerable(batch)):
            return None
        internals, declared = self._internals, self._internals.declaration.methods.get(self._method)

        def find(call: Call) -> tuple[BoundCall, StoredProgram | None]:
            bound = BoundCall(call, (batch[0],), {})
            kept = internals.may_act and failures.load(bound.method_store)
            return bound, None if kept and kept.fails_after_effects else fit.find(bound)

        try:
            bound, stored = Call(internals, self._method).run(find)
        except UsageError:
            return None
        if stored is None or stored.only_for or not stored.is_verified:
            return None
        if "recent_calls" in stored.program.code:
            return None  # Each item must see the calls of those before it.
        check = None
        if declared and (first := declared.first_parameter):
            if first.kind is first.VAR_POSITIONAL:
                return None
            check = declared.expectations.get(first.name)

        def pack(scope: Call) -> Plan | None:
            checked, trees, scope.agents = [], [], {}
            if not check and _is_flat(batch):  # These are much quicker to pack all at once.
                checked, trees = batch, internals.codec.pack(batch)
            with contextlib.suppress(Mismatch, WireError):
                for item in () if trees else batch:
                    value = check.check(item) if check else item
                    tree = internals.codec.pack(value)
                    # An item that holds an agent is answered by a call of its own.
                    if scope.agents:
                        break
                    checked.append(value)
                    trees.append(tree)
            items = Items(batch[: len(trees)], checked, trees)
            items = items.first(fit.fitting_items(bound, stored, trees))
            return Plan(stored, items, scope.originals) if items.trees else None

        return Call(internals).run(pack)

    def _invoke(self, argument: Any, answer: dispatch.Answer) -> Any:
        def answer_and_note(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            call.data, call.new_shape_rows = self._data, self._new_shape_rows
            self._new_shape_rows = 0
            value = answer(call, args, kwargs)
            self.changes_items |= bool(call.transaction.argument_changes)
            self._overlap.note(call)
            return value

        internals, method = self._internals, self._method
        return dispatch.invoke(internals, method, (argument,), {}, self._meter, answer_and_note)

    def _extend(self, values: list[Any]) -> None:
        self.results += [Outcome("ok", value) for value in values] if self._tolerant else values
        self._show_progress()

    def _show_progress(self) -> None:
        self._progress.update(len(self.results) + self.done_elsewhere)

    def _place_of_failure(self) -> tuple[int, list[Any]]:
        results = self.results_in_place()
        return len(results), results

    def _give_up(self, item: Any, error: RecurgentError) -> None:
        if self._tolerant:
            self.results.append(failed(error))
            self._show_progress()
            return
        error.index, error.results = self.place_of_failure()
        error.args = (f"Item {error.index}, {self._internals.redact(preview(item))}: {error}",)
        raise error


def _is_flat(items: list[Any]) -> bool:
    """Whether the items are numbers or texts, or dicts of those."""
    if {*map(type, items)} == {dict}:
        items = [*itertools.chain.from_iterable(itertools.chain(items, map(dict.values, items)))]
    return ATOMS.issuperset(map(type, items))


def accept_all(
    bound: BoundCall, items: Items, results: Results, failure: Exception | None
) -> tuple[list[Any], Exception | None]:
    """The values up to the first that breaks the contract, and the failure that ends them."""
    contract, count = bound.contract, min(len(results.trees), len(items.trees))
    trees, values = results.trees[:count], results.values[:count]
    for index, result in enumerate(values) if contract.returns or contract.deliverable else ():
        try:
            value = execution.accept(bound, result)
        except RepairableError as mismatch:
            trees, values, failure = trees[:index], values[:index], mismatch
            break
        if value is not result:
            values[index], trees[index] = value, execution.as_delivered(bound, value, trees[index])
    bound.call.transaction.answered = Batch(bound.method, items.trees[: len(trees)], trees)
    return values, failure


def _record(
    bound: BoundBatch, stored: StoredProgram, items: list[Tree], results: list[Tree]
) -> None:
    transaction, room = bound.call.transaction, bound.method_store.calls.room(stored.entry.slot)
    if room > 0 and not (transaction.writes or transaction.argument_changes):
        pairs = itertools.islice(zip(items, results, strict=False), CALLS_KEPT)
        storing.record_calls(bound, stored, [(bound.packed_with(i), r) for i, r in pairs])


def _error_of(failure: Exception) -> RecurgentError:
    error = failure.error if isinstance(failure, RepairableError) else failure
    assert isinstance(error, RecurgentError)
    return error
