"""Decides whether a failed attempt may be followed by another: now, in a later call, or never."""

from __future__ import annotations

from ..errors import RecurgentError
from ..programs import records
from ..programs.method_store import StoredProgram
from .attempts import Attempt, RepairableError
from .bound_call import BoundCall


def abandon(bound: BoundCall, attempt: Attempt, error: RecurgentError) -> None:
    """Undo a failed attempt so that another can follow, or raise `error` if none may."""
    call, failed = bound.call, attempt.failed(error)
    if bound.internals.settings.frozen:
        raise error from error.__cause__
    call.failures += (failed,)
    if call.transaction.has_effects:
        bound.internals.unrepaired[bound.method_store] = records.pin(bound.packed), failed
        error.add_note(
            "It had already acted on the outside, so it was not run again. "
            "Repeat the call to have it repaired."
        )
        raise error from error.__cause__
    call.transaction.roll_back()


def raise_if_known_to_fail(bound: BoundCall, stored: StoredProgram) -> None:
    """A repeat of a call that failed after its effects goes to repair, without repeating them."""
    unrepaired = bound.internals.unrepaired
    if bound.method_store in unrepaired:
        arguments, failed = unrepaired[bound.method_store]
        is_repeat = (arguments, failed.code) == (records.pin(bound.packed), stored.program.code)
        if is_repeat and failed.error:
            del unrepaired[bound.method_store]
            raise RepairableError(failed.error)


def resume(bound: BoundCall) -> None:
    """Count an earlier call's unrepaired failure as this call's, so that the model is shown it."""
    if earlier := bound.internals.unrepaired.pop(bound.method_store, None):
        bound.call.failures += (earlier[1],)
