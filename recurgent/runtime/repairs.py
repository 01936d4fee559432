"""Decides whether a failed attempt may be followed by another: now, in a later call, or never."""

from __future__ import annotations

from ..errors import ContractViolationError, RecurgentError
from ..notices import notice_once
from ..programs import records
from ..programs.method_store import StoredProgram
from .attempts import Attempt, RepairableError
from .bound_call import BoundCall
from .llm import models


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


def may_ask_about_dropped(bound: BoundCall, stored: StoredProgram) -> bool:
    """Whether a model may be told that the program's changes to an argument were dropped.

    That is done once, and only with a model that learns from an error. Otherwise the user is told.
    """
    call, confirmed = bound.call, stored.entry.current.confirmed
    if call.example_run:
        return False
    cannot_repair = bound.internals.settings.frozen or models.is_small(bound.internals)
    if confirmed and not (
        confirmed.changes_arguments or cannot_repair or call.transaction.has_effects
    ):
        return True
    tell_of_dropped(bound)
    return False


def tell_of_dropped(bound: BoundCall) -> None:
    for slot in bound.call.transaction.dropped_changes:
        notice_once(
            f"{bound.call.title} changes `{bound.name(slot)}` in place and returns something "
            "else, so your own value stays as it was"
        )


def dropped_error(bound: BoundCall) -> ContractViolationError:
    name = bound.name(bound.call.transaction.dropped_changes[0])
    return ContractViolationError(
        f"{bound.call.title} changes its argument {name} in place, but returns something else, so "
        "the caller never sees that change. If the caller wants it, return the changed value. "
        "If not, work on a copy."
    )
