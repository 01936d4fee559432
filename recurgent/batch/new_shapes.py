"""Before a `map` runs a stored program on shapes that it never saw, a model is shown them."""

from __future__ import annotations

import contextlib
import copy
import itertools
from typing import Any

from ..errors import BudgetExceededError, ProviderError, RecurgentError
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


class NewShapes:
    """Has a program reconsidered for the shapes of text that are new to it in one `map`."""

    def __init__(self, internals: AgentInternals, method: str, meter: Meter) -> None:
        self._internals, self._method, self._meter = internals, method, meter
        self._unseen: Unseen | None = None
        #: Why the program could not be amended, and why no model could be asked, if so.
        self._error: RecurgentError | None = None
        self._obstacle = "no model may see them"
        self._may_ask = bool(internals.settings.samples and not internals.settings.frozen)

    def settle(self, data: Data) -> int:
        """Have the program kept or amended. Gives how many items still have an unseen shape."""

        def answer(call: Call, *_: Any) -> str:
            call.is_batch, call.data = True, data
            return _reconsider(BoundCall(call, (data.usual_item,), {}), data)

        unseen = self._look(data)
        if unseen and unseen.are_common and self._may_ask:
            try:
                dispatch.invoke(self._internals, self._method, (), {}, self._meter, answer)
            except (ProviderError, BudgetExceededError) as error:
                self._may_ask, self._obstacle = False, f"no model could be asked ({error})"
            except RecurgentError as error:
                self._may_ask, self._error = False, error
            unseen = self._look(data)
        self._unseen = unseen
        if self._error or not unseen:
            return 0
        if unseen.are_common:
            notice_once(
                f"{self._internals.label}.{self._method} gets items of shapes that it was not "
                f"written for, and {self._obstacle}. The log counts them as `new_shape_rows`"
            )
        return unseen.rows()

    def error_for(self, item: Any) -> RecurgentError | None:
        """The error for an item of a new shape, if the program could not be amended for it."""
        is_held_back = self._error and self._unseen and self._unseen.are_in(item)
        return copy.copy(self._error) if is_held_back else None

    def answerable(self, items: list[Any]) -> list[Any]:
        """The items before the first that has such an error."""
        if not self._error:
            return items
        return [*itertools.takewhile(lambda item: not self.error_for(item), items)]

    def _look(self, data: Data) -> Unseen | None:
        def look(call: Call) -> Unseen | None:
            call.data = data  # A program of format 1 counts as confirmed for its whole first `map`.
            stored = fit.find(bound := BoundCall(call, (data.usual_item,), {}))
            has_shapes = stored and stored.entry.current.confirmed and not stored.only_for
            return Unseen(bound, stored, data) if stored and has_shapes else None

        with contextlib.suppress(RecurgentError):  # The item's own call will say what is wrong.
            if any(data.texts.columns.values()):
                return Call(self._internals, self._method).run(look)
        return None


def _reconsider(bound: BoundCall, data: Data) -> str:
    """Have a model keep or amend the program, and say for the log which it did."""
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
