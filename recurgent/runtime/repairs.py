"""Decides whether a failed attempt may be followed by another: now, in a later call, or never."""

from __future__ import annotations

from ..errors import ContractViolationError, RecurgentError, Refused
from ..notices import notice_once
from ..programs import records
from ..programs.method_store import StoredProgram
from ..signatures import validators
from . import approval
from .attempts import Attempt
from .bound_call import BoundCall
from .llm import models

_REFUSALS_KEPT = 10_000


def abandon(bound: BoundCall, attempt: Attempt, error: RecurgentError) -> None:
    """Undo a failed attempt so that another can follow, or raise `error` if none may."""
    call = bound.call
    if bound.internals.settings.frozen:
        raise error from error.__cause__
    call.failures += (attempt._replace(error=error, evidence=call.attempt.evidence),)
    if not call.start_over():
        error.add_note(
            "It had written a file, or done something else that a repair would do again, so it was "
            "not run again. Repeat the call to have it repaired."
        )
        raise error from error.__cause__


def raise_if_model_cannot_judge(bound: BoundCall, stored: StoredProgram) -> None:
    """A small model is not shown why a result was refused, and might bend values to pass."""
    contract, error = bound.contract, approval.failure_of_stored(bound)
    is_caught = stored.is_verified and isinstance(error, ContractViolationError)
    if error and is_caught and models.is_small(bound.internals):
        checks = [contract.returns and contract.returns.spec, contract.deliverable]
        if contract.remarks or validators.sources(checks):
            error.add_note(
                "The embedded model cannot tell whether the input or the program is at fault. "
                "If it is the program, teach the right result, and it will be repaired."
            )
            raise error


def stays_after_refusal(bound: BoundCall, stored: StoredProgram | None) -> bool:
    """Whether a program stays although its repair, which refuses this call, passes all examples.

    It does if a check has caught this input already, or if it is a person's. One that merely
    crashed gains from a refusal of its own.
    """
    if not (stored and stored.is_verified):
        return False
    is_caught = isinstance(approval.failure_of_stored(bound), ContractViolationError)
    return is_caught or bound.method_store.is_protected


def refusal(bound: BoundCall, stored: StoredProgram | None, refused: Refused) -> Refused:
    """The error for an input that a model has found at fault. The stored program stays."""
    failure = next((each.error for each in bound.call.failures if each.error), None)
    # The caller's `except ValueError` must work whether or not a model was asked in between.
    raised = failure if failure and failure.exception and not refused.exception else refused
    reason = str(refused), refused.exception, raised.exception_classes
    error = Refused.like(*reason)
    if failure:
        error.add_note(f"A model found the input at fault, after this: {failure}")
    if stored and len(stored.refusals) < _REFUSALS_KEPT:
        stored.refusals[_inputs(bound)] = Refused.like(*reason)
    return error


def raise_if_refused_before(bound: BoundCall, stored: StoredProgram) -> None:
    """Repeat the refusal of this very input, so that it costs a process only one request."""
    if stored.refusals and (earlier := stored.refusals.get(_inputs(bound))):
        raise refusal(bound, stored, earlier)


def _inputs(bound: BoundCall) -> str:
    state = bound.call.transaction.before(bound.internals)
    return records.pin([bound.packed, bound.inputs(f"self.{key}" for key in state)])


def may_ask_about_dropped(bound: BoundCall, stored: StoredProgram) -> bool:
    """Whether a model may be told that the program's changes to an argument were dropped.

    That is done once, and only with a model that learns from an error. Otherwise the user is told.
    """
    call, confirmed = bound.call, stored.entry.current.confirmed
    if call.example_run:
        return False
    cannot_repair = bound.internals.settings.frozen or models.is_small(bound.internals)
    cannot_repair = cannot_repair or bound.method_store.is_protected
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
    message = (
        f"{bound.call.title} changes its argument {name} in place, but returns something else, so "
        "the caller never sees that change. If the caller wants it, return the changed value. "
        "If not, work on a copy"
    )
    return ContractViolationError(f"{message}.").headed(message)
