"""Describes the exception that ended a run, for its report."""

from __future__ import annotations

import traceback

from ...errors import RecurgentError
from ..shared.messages import Failure
from .compiling import PROGRAM_FILE
from .variables import variables_in

#: The audit event for an exception that a program is about to handle, or has let escape.
EXCEPTION_EVENT = "recurgent.exception"
_MESSAGE_LIMIT = 2000
_FRAMES_SEEN = 5


def _is_from_outside(error: BaseException) -> bool:
    # requests makes an OSError even of a malformed URL or of bad JSON, and httpx of nothing.
    if isinstance(error, OSError):
        return not isinstance(error, TimeoutError | ValueError)
    return any(kind.__name__ == "HTTPError" for kind in type(error).__mro__)


def describe(error: BaseException) -> Failure:
    steps = traceback.walk_tb(error.__traceback__)
    own = [(frame, line) for frame, line in steps if frame.f_code.co_filename == PROGRAM_FILE]
    frames = [] if isinstance(error, MemoryError) else [frame for frame, _ in own[-_FRAMES_SEEN:]]
    try:
        message = str(error)[:_MESSAGE_LIMIT]
    except Exception:
        message = ""
    return Failure(
        exception=type(error).__name__,
        message=message,
        line=own[-1][1] if own else None,
        error_type=error.error_type if isinstance(error, RecurgentError) else None,
        errno=error.errno if isinstance(error, OSError) and type(error.errno) is int else None,
        from_outside=_is_from_outside(error),
        host_request=getattr(error, "host_request", None),
        classes=[f"{kind.__module__}:{kind.__name__}" for kind in type(error).__mro__],
        variables=variables_in(frames),
    )
