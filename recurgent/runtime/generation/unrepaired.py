"""A failure that a call could not repair is kept in the store, for the next attempt."""

from __future__ import annotations

from ...errors import DifferentCall, ProviderError, RecurgentError, Refused, error_class
from ...programs import failures, records
from ...programs.method_store import StoredProgram
from ...programs.records import Failed, Unrepaired
from ...signatures.previews import cut
from .. import masking
from ..attempts import Attempt, Evidence, RepairableError
from ..bound_call import BoundCall
from ..effects.record import listed
from . import evidence

_MESSAGE_LIMIT = 4000


def give_up(bound: BoundCall, error: BaseException) -> BaseException:
    """The error of a call that ends in `error`, after at least one of its attempts has failed."""
    call = bound.call
    if not call.example_run:
        _keep(bound, error)
    if not (call.record and (done := call.record.effects)) or isinstance(error, DifferentCall):
        return error
    if isinstance(error, ProviderError) and (own := call.failures[-1].error):
        # A provider's error says to try again, which would have the effects again.
        own.add_note(f"It could not be repaired: {error}")
        error = own
    told = f"These calls were made, once: {listed(done)}."
    if isinstance(error, RecurgentError) and not isinstance(error, Refused):
        error.args = (f"{error}\n{told}",)  # An MCP client gets the message without its notes.
    else:
        error.add_note(told)
    return error


def _keep(bound: BoundCall, error: BaseException) -> None:
    call, (first, *others) = bound.call, bound.call.failures
    programs = () if first.number else bound.method_store.programs()
    stored = next((each for each in programs if each.program.code == first.code), None)
    has_acted = call.transaction.has_effects or call.failed_before is not None
    if is_of_example := bool(stored and not stored.is_verified):
        has_acted |= any(it.effects for it in (call.outermost.records_of_examples or {}).values())
    # An exception that a tool raised may not come again, so that program gets another chance.
    fails_again = bool(stored and has_acted and not (first.error and first.error.__cause__))
    is_no_fault = isinstance(error, Refused) or getattr(error, "needs_a_person", False)
    # A failure for which no repair was tried is not kept: a tolerant `map` can have thousands.
    is_untried = stored and error is first.error and not (others or has_acted)
    if fails_again or not (is_no_fault or is_untried):
        attempts = [first, *others[-1:]] if stored else [call.failures[-1]]
        arguments = "" if is_of_example else _arguments(bound)
        kept = Unrepaired([_as_stored(bound, it) for it in attempts], arguments, fails_again)
        failures.save(bound.method_store, kept)


def raise_if_known_to_fail(bound: BoundCall, stored: StoredProgram) -> None:
    """A repeat of a call that failed after its effects goes to repair, without having them."""
    call = bound.call
    if call.failures:
        return
    may_look = not (call.failed_before or bound.internals.settings.frozen)
    kept = failures.load(bound.method_store) if may_look else None
    if kept and kept.fails_after_effects and kept.attempts[0].code == stored.program.code:
        is_repeat = (
            kept.arguments == _arguments(bound) if kept.arguments else not stored.is_verified
        )
        call.failed_before = _as_attempt(kept.attempts[0]) if is_repeat else None
    if call.failed_before and call.failed_before.error:
        call.attempt = Attempt.of(stored.program)._replace(evidence=call.failed_before.evidence)
        raise RepairableError(call.failed_before.error)


def last(bound: BoundCall) -> tuple[Attempt | None, bool]:
    """The last failure of an earlier call, and whether that call had the same arguments."""
    kept = failures.load(bound.method_store)
    if not kept:
        return None, False
    return _as_attempt(kept.attempts[-1]), kept.arguments in ("", _arguments(bound))


def _arguments(bound: BoundCall) -> str:
    """Even the digest of a password gives it away, so secrets are left out."""
    return records.pin([masking.as_shown(bound.call, *place) for place in bound.places.items()])


def _as_stored(bound: BoundCall, failed: Attempt) -> Failed:
    error, redact = failed.error, masking.masker(bound.call)
    assert error
    return Failed(
        redact.code(failed.code or ""),
        error.error_type,
        cut(redact(str(error)), _MESSAGE_LIMIT),
        redact(error.headline),
        error.exception,
        [*error.exception_classes],
        redact(evidence.text(bound, failed)),
    )


def _as_attempt(failed: Failed) -> Attempt:
    error = error_class(failed.error_type).like(failed.message, failed.exception, failed.classes)
    seen = Evidence(None, {}, (), failed.evidence)
    return Attempt(code=failed.code, error=error.headed(failed.headline), evidence=seen)
