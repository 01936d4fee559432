"""Before a `map` runs a stored program on shapes that it never saw, a model is shown them."""

from __future__ import annotations

from typing import Any

from ..errors import BudgetExceededError, ProviderError, UsageError
from ..notices import notice_once
from ..programs.method_store import StoredProgram
from ..programs.records import Confirmed
from ..runtime import approval, dispatch, fit, storing
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.call_locks import writing_lock
from ..runtime.fit import shapes
from ..runtime.fit.futile_repairs import IN_VAIN
from ..runtime.fit.shapes import Data, Unseen
from ..runtime.generation import Generation
from ..runtime.internals import AgentInternals
from ..runtime.llm import models
from ..runtime.llm.spending import Meter


def settle(internals: AgentInternals, method: str, data: Data, meter: Meter) -> int:
    """Have the program kept or amended where that is due. Gives how many items stay unseen."""
    if not any(data.texts.columns.values()):
        return 0
    item = data.usual_item

    def look(call: Call) -> Unseen | None:
        call.data = data  # A program of format 1 counts as confirmed for its whole first `map`.
        stored = fit.find(bound := BoundCall(call, (item,), {}))
        has_shapes = stored and stored.entry.current.confirmed and not stored.only_for
        return Unseen(bound, stored, data) if stored and has_shapes else None

    def answer(call: Call, *_: Any) -> str:
        call.is_batch, call.data = True, data
        return _reconsider(BoundCall(call, (item,), {}), data)

    try:
        unseen = Call(internals, method).run(look)
    except UsageError:
        return 0  # The item's own call will say what is wrong.
    why = "no model may see them"
    if (
        unseen
        and unseen.are_common
        and internals.settings.samples
        and not internals.settings.frozen
    ):
        try:
            dispatch.invoke(internals, method, (), {}, meter, answer)
        except (ProviderError, BudgetExceededError) as error:
            why = f"no model could be asked ({error})"
        unseen = Call(internals, method).run(look)
    rows = unseen.rows() if unseen else 0
    if unseen and unseen.are_common:
        notice_once(
            f"{internals.label}.{method} gets items of shapes that it was not written for, and "
            f"{why}. The log counts them as `new_shape_rows`"
        )
    return rows


def _reconsider(bound: BoundCall, data: Data) -> str:
    """Says for the log what became of the program."""
    writing_lock(bound.method_store).take(bound.call)
    stored = fit.find(bound)
    if not (stored and (unseen := Unseen(bound, stored, data)).are_common):
        return "new shapes: another call has seen to them"
    approval.raise_if_waiting(bound)
    why = f"has never been given the shapes of {unseen.rows():,} of these items."
    existing = fit.Misfit(stored, fit.Reason.SHAPES, why)
    generation = Generation(bound, stored, existing)
    try:
        attempt = generation.choose(generation.attempts(bound.internals.settings.max_attempts))
    except IN_VAIN as error:
        # A small model writes afresh, so its failure says nothing against the stored program.
        if error.needs_a_person or not models.is_small(bound.internals):
            error.add_note(f"A model was asked to amend {bound.call.title}, which {why}")
            raise
        notice_once(
            f"{bound.call.title} {why} The embedded model wrote no other program that passes, so "
            "it stays. Check its results with recurgent.review"
        )
    else:
        bound.call.attempt = attempt
        storing.store(bound, attempt, existing)
    return "new shapes: the program was " + ("kept" if _confirm(bound, stored) else "amended")


def _confirm(bound: BoundCall, stored: StoredProgram) -> bool:
    """Whether the program is still in its place. If so, the same shapes will not be shown again."""
    bound.method_store.confirm(stored, Confirmed(shapes=shapes.confirmed(bound)))
    return any(each.program.id == stored.program.id for each in bound.method_store.programs())
