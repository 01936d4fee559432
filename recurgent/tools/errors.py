"""A failure that a model can read and recover from."""

from __future__ import annotations

import difflib
import errno
from collections.abc import Iterable
from typing import Any

from ..errors import RecurgentError, storage_error
from ..storage.redaction import Redactor

# Any other kind of error has its `error_type`, in capitals, for a code.
_CODES = {
    "usage": "INVALID_PARAMETER",
    "provider": "LLM_CALL_FAILED",
    "budget_exceeded": "QUOTA_EXCEEDED",
    "execution": "EXECUTION_FAILED",
}
_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
_WAYS_OUT = {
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
        super().__init__(code, message)
        self.code, self.message, self.details, self.example = code, message, details, example
        self.recovery_suggestions = list(recovery_suggestions)
        self.related_tools = list(related_tools)

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "message": _sendable(self.message),
            "details": _sendable(self.details),
            "recovery_suggestions": _sendable(self.recovery_suggestions),
            "related_tools": self.related_tools,
            "example": self.example,
        }


class ConnectionLost(Exception):
    """The connection to an MCP server failed. A request under way may or may not have arrived."""


def _sendable(value: Any) -> Any:
    """An error may quote a lone surrogate, which UTF-8 cannot hold until it is spelled out."""
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_sendable, value)]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def as_tool_error(error: BaseException) -> ToolError:
    if isinstance(error, ToolError):
        return error
    if isinstance(error, OSError):
        return ToolError("STORAGE_OPERATION", Redactor()(str(storage_error(error))))
    if isinstance(error, ValueError) and "surrogates not allowed" in str(error):
        said = "A text holds half of a character (a lone surrogate). Remove it, and try again."
        return ToolError("INVALID_PARAMETER", said)
    if not isinstance(error, RecurgentError):
        return ToolError("INTERNAL_ERROR", Redactor()(f"{type(error).__name__}: {error}"))
    kind = error.error_type
    is_storage = kind == "usage" and _blames_the_disk(error.__cause__)
    converted = ToolError(
        "STORAGE_OPERATION" if is_storage else _CODES.get(kind, kind.upper()),
        str(error),
        details={"error_type": kind, "retriable": error.retriable},
        recovery_suggestions=[_WAYS_OUT[kind]] if kind in _WAYS_OUT else [],
    )
    converted.error_type, converted.retriable = kind, error.retriable
    return converted


def _blames_the_disk(cause: BaseException | None) -> bool:
    """Then no other arguments would help, so the caller must not be told to change them."""
    return hasattr(cause, "sqlite_errorcode") or getattr(cause, "errno", None) in _DISK_TROUBLE


def nearest(name: str, names: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(name[:100], list(names))
