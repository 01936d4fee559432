"""Masks an error that leaves a call: its message, its notes and the errors that led to it."""

from __future__ import annotations

import contextlib
import copy

from ...storage.redaction import Redactor

_CAUSES_KEPT = 20
_WORDED = ("__notes__", "message", "details", "recovery_suggestions")


def mask_error(error: BaseException, redact: Redactor, room: int = _CAUSES_KEPT) -> None:
    """Mask the error in place. A cause that holds a secret is replaced by a masked copy."""
    with contextlib.suppress(Exception):  # A user's exception may refuse any of this.
        _mask_message(error, redact)
    cause, context = error.__cause__, error.__context__
    is_suppressed = error.__suppress_context__
    error.__cause__ = _masked_cause(cause, redact, room)
    error.__context__ = (
        error.__cause__ if context is cause else _masked_cause(context, redact, room)
    )
    error.__suppress_context__ = is_suppressed


def _mask_message(error: BaseException, redact: Redactor) -> None:
    error.args = redact.tree(error.args)
    for name in vars(error).keys() & _WORDED:
        setattr(error, name, redact.tree(getattr(error, name)))


def _masked_cause(cause: BaseException | None, redact: Redactor, room: int) -> BaseException | None:
    if cause is None or not _holds_secret(cause, redact, set()):
        return cause
    if not room:
        return None
    try:
        # It is copied, because it may be an exception that the user's code still holds.
        masked = copy.copy(cause)
        _mask_message(masked, redact)
        is_clean = not _holds_secret(masked, redact, set())
    except Exception:
        is_clean = False
    if not is_clean:
        masked = Exception(f"{type(cause).__name__}: {redact(_text_of(cause))}")
    masked.__cause__, masked.__context__ = cause.__cause__, cause.__context__
    masked.__suppress_context__ = cause.__suppress_context__
    mask_error(masked, redact, room - 1)
    return masked.with_traceback(cause.__traceback__)


def _holds_secret(error: BaseException | None, redact: Redactor, seen: set[int]) -> bool:
    if error is None or id(error) in seen:
        return False
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    linked = (error.__cause__, error.__context__, *members)
    text = _text_of(error)
    return redact(text) != text or any(_holds_secret(each, redact, seen) for each in linked)


def _text_of(error: BaseException) -> str:
    try:
        return "\n".join([str(error), *getattr(error, "__notes__", ())])
    except Exception:
        return ""
