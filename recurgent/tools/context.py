"""What a tool may know of whoever is calling it. Outside a server, there are no restrictions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .groups import Catalog

if TYPE_CHECKING:
    from .registry import Tool

__all__ = ["progress", "settings", "tools"]


@dataclass(frozen=True)
class Context:
    settings: Mapping[str, Any] = field(default_factory=dict)
    tools: Mapping[str, Tool[..., Any]] = field(default_factory=Catalog)
    report: Callable[[float, float | None, str | None], None] | None = None
    #: The codebase's memory folder, if one was chosen.
    root: str | None = None


current: ContextVar[Context | None] = ContextVar("recurgent_tool_context", default=None)
_EVERY_TOOL = Catalog()


def settings() -> dict[str, Any]:
    """The Agent keywords that whoever started the server chose: grants, budget, model."""
    context = current.get()
    return dict(context.settings) if context else {}


def tools() -> Mapping[str, Tool[..., Any]]:
    """The tools on offer, by name."""
    context = current.get()
    return context.tools if context else _EVERY_TOOL


def progress(done: float, total: float | None = None, step: str | None = None) -> None:
    """Say how far the work has come. If the call was cancelled, this is where it stops."""
    from ..runtime.call import Cancelled, cancellation

    if (cancelled := cancellation.get()) and cancelled.is_set():
        raise Cancelled
    if (context := current.get()) and context.report:
        context.report(done, total, step)
