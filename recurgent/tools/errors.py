"""A failure that a model can read and recover from."""

from __future__ import annotations

import difflib
import errno
import re
from collections.abc import Iterable
from typing import Any

from ..errors import RecurgentError, storage_error
from ..storage.redaction import Redactor, redact_secrets

# Any other kind of error has its `error_type`, in capitals, for a code.
_CODES = {
    "usage": "INVALID_PARAMETER",
    "provider": "LLM_CALL_FAILED",
    "budget_exceeded": "QUOTA_EXCEEDED",
    "execution": "EXECUTION_FAILED",
}
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
_ADVICE = {
    "denied": "Only whoever starts the server can grant more, as with `recurgent mcp --read PATH`.",
    "budget_exceeded": "Ask for less, or have the server started with a larger --budget.",
    "provider": "Run `recurgent doctor` to see which model is in use.",
}


class ToolError(RecurgentError):
    """A tool could not do what was asked. `code` is for programs, such as "MISSING_REQUIRED"."""

    def __init__(
        self,
        code: str,
        message: str,
        details: Any = None,
        recovery_suggestions: Iterable[str] = (),
        related_tools: Iterable[str] = (),
        example: dict[str, Any] | None = None,
    ) -> None:
        message = redact_secrets(message)
        super().__init__(code, message)
        self.code, self.message, self.details, self.example = code, message, details, example
        self.recovery_suggestions = list(recovery_suggestions)
        self.related_tools = list(related_tools)

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        """The error as a client gets it, without secrets."""
        masked = Redactor().tree
        return {
            "code": self.code,
            "message": _sendable(self.message),
            "details": masked(_sendable(self.details)),
            "recovery_suggestions": masked(_sendable(self.recovery_suggestions)),
            "related_tools": self.related_tools,
            "example": self.example,
        }


class NoModel(ToolError):
    """A tool needs a model, and has none. A client gets the rubric in place of a result."""

    def __init__(self, rubric: dict[str, Any]) -> None:
        super().__init__(
            "NO_MODEL",
            "It needs a model, and none is configured.",
            {"rubric": rubric},
            [
                "Answer the rubric's questions yourself.",
                "Or set ANTHROPIC_API_KEY, OPENAI_API_KEY or RECURGENT_MODEL=local, and restart.",
            ],
        )
        self.rubric, self.error_type = rubric, "provider"


def _sendable(value: Any) -> Any:
    """`value` with its lone surrogates escaped: an error may quote one, and UTF-8 has none."""
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_sendable, value)]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def as_tool_error(error: BaseException) -> ToolError:
    if isinstance(error, ToolError):
        return error
    if isinstance(error, OSError) and not isinstance(error, RecurgentError):
        return ToolError("STORAGE_OPERATION", str(storage_error(error)))
    if isinstance(error, ValueError) and "surrogates not allowed" in str(error):
        said = "A text holds half of a character (a lone surrogate). Remove it, and try again."
        return ToolError("INVALID_PARAMETER", said)
    if not isinstance(error, RecurgentError):
        if isinstance(error, ValueError) and re.search(
            "depth exceeded|recursion limit", str(error)
        ):
            said = "The call was made, but its result is nested too deeply to be sent."
            return ToolError("RESULT_TOO_DEEP", said)
        return ToolError("INTERNAL_ERROR", f"{type(error).__name__}: {error}")
    kind = error.error_type
    is_storage = kind == "usage" and _is_storage_failure(error.__cause__)
    converted = ToolError(
        "STORAGE_OPERATION" if is_storage else _CODES.get(kind, kind.upper()),
        str(error),
        details={"error_type": kind, "retriable": error.retriable},
        recovery_suggestions=[_ADVICE[kind]] if kind in _ADVICE else [],
    )
    converted.error_type, converted.retriable = kind, error.retriable
    return converted


def _is_storage_failure(cause: BaseException | None) -> bool:
    """Whether the disk or SQLite failed, so that the caller is not told to change arguments."""
    return hasattr(cause, "sqlite_errorcode") or getattr(cause, "errno", None) in _DISK_ERRORS


def nearest(name: str, names: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(name[:100], list(names))
