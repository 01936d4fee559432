"""Runs a program only to see its results. Nothing is logged, kept or done to the outside."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...errors import BudgetExceededError, ProviderError, RecurgentError, UsageError
from ...programs.program import Program
from ...sandbox.shared.sizes import pieces
from ...sandbox.shared.wire import WireError
from ...signatures.validation import Mismatch
from .. import execution
from ..attempts import EffectRefused, RepairableError
from ..bound_call import BoundBatch, BoundCall
from ..call import Call
from ..internals import AgentInternals
from ..values.arguments import Items
from .examples import example_run

#: The result of an item on which the program fails.
FAILED: Any = object()

_LARGEST_BATCH = 8192
# After so many runs that timed out or died, a program counts as failing on the other items too.
_MOST_LOST_RUNS = 4
NOT_THE_PROGRAMS_FAULT = (EffectRefused, BudgetExceededError, ProviderError)


@contextlib.contextmanager
def without_effects(internals: AgentInternals) -> Iterator[None]:
    """While this holds, a program that is about to have an effect ends in EffectRefused."""
    with Call(internals) as scope:
        scope.forbids_effects = True
        yield


def outcome(bound: BoundCall, program: Program) -> Any:
    """The result of this very call with its changes to the state, or FAILED."""

    def run(call: Call) -> Any:
        value, _ = execution.run(BoundCall(call, *bound.given), program)
        return value, dict(call.transaction.writes.get(call.internals, {}))

    with _on_a_clone(bound, program) as clone:
        try:
            return Call(clone, bound.method).run(run)
        except NOT_THE_PROGRAMS_FAULT:
            raise
        except (RecurgentError, RepairableError):
            return FAILED


def results(
    bound: BoundCall,
    program: Program,
    items: Sequence[Any],
    progress: Callable[[int], None] = lambda done: None,
) -> list[Any]:
    """What the program gives for each item in turn, or FAILED."""
    found: list[Any] = []
    size, lost, has_changed_items = _LARGEST_BATCH, 0, False
    with _on_a_clone(bound, program) as clone:
        while lost < _MOST_LOST_RUNS and (batch := [*items[len(found) : len(found) + size]]):
            batch = next(iter(pieces(batch)))
            try:
                done = (call := Call(clone, bound.method)).run(_run_batch, bound, program, batch)
                has_changed_items |= bool(call.transaction.dropped_changes)
            except NOT_THE_PROGRAMS_FAULT:
                raise
            except (RecurgentError, RepairableError) as error:
                # The run did not say which item was to blame, so they go one by one for a while.
                done = [FAILED] * (len(batch) == 1)
                lost += not isinstance(error, UsageError)  # An item could not be passed.
            found += done
            size = min(2 * len(done), _LARGEST_BATCH) or 1
            progress(len(found))
    if has_changed_items and {type(it) for it in found if it is not FAILED} == {type(None)}:
        raise EffectRefused(f"{bound.call.title} changes its items in place.")
    return found + [FAILED] * (len(items) - len(found))


def _run_batch(call: Call, first: BoundCall, program: Program, batch: list[Any]) -> list[Any]:
    """The results of the first few items, at least one."""
    bound, declared = BoundBatch(call, first.given[0][0]), first.contract.declared
    check = None
    if declared and (own := declared.first_parameter) and own.kind < own.VAR_POSITIONAL:
        check = declared.expectations.get(own.name)
    checked, trees = [], []
    with contextlib.suppress(Mismatch, WireError):
        for item in batch:
            trees.append(call.internals.codec.pack(value := check.check(item) if check else item))
            checked.append(value)
    if not trees:
        return [FAILED]
    items = Items(batch[: len(trees)], checked, trees, goes_on=True)
    (_, wrapped), failure = execution.perform(bound, program, items=items)
    if isinstance(failure, RepairableError) and not failure.error.headline:
        raise failure  # The worker died.
    return [*(_accepted(bound, each) for each in wrapped), *[FAILED] * bool(failure)][: len(trees)]


def _accepted(bound: BoundCall, wrapped: Any) -> Any:
    try:
        return execution.accept(bound, wrapped[0]) if type(wrapped) is list and wrapped else FAILED
    except RepairableError:
        return FAILED


@contextlib.contextmanager
def _on_a_clone(bound: BoundCall, program: Program) -> Iterator[AgentInternals]:
    internals = bound.internals
    with without_effects(internals), example_run(internals, bound.method_store, program):
        yield internals.clone(bound.call.transaction.snapshot(internals))
