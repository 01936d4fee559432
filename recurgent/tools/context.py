"""What a tool may know of whoever is calling it. Outside a server, there are no restrictions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..notices import Progress
from .groups import Catalog

if TYPE_CHECKING:
    from .registry import Tool

__all__ = ["progress", "settings", "tools"]


@dataclass(frozen=True)
class Context:
    """What a server or a command gives the tools that it calls."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    tools: Mapping[str, Tool[..., Any]] = field(default_factory=Catalog)
    report: Callable[[float, float | None, str | None], None] | None = None
    #: The codebase's memory folder, if one was chosen.
    root: str | None = None
    #: What tells this MCP client from the server's others. It is empty if there is no client.
    client: str = ""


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


def client() -> str:
    context = current.get()
    return context.client if context else ""


def may_read(path: str, *also: str) -> bool:
    """Whether a real path lies within the grants, or within one of the folders `also`."""
    from ..sandbox.shared.grants import is_under
    from ..settings import Settings

    if not current.get():
        return True
    grants = Settings.resolve(settings(), needed=())
    return is_under(path, (*also, *grants.read, *grants.write))


@contextmanager
def within(context: Context) -> Iterator[None]:
    token = current.set(context)
    try:
        yield
    finally:
        current.reset(token)


def silenced() -> AbstractContextManager[None]:
    """Drop the progress of a tool that another calls, which would pass for the caller's."""
    return within(replace(current.get() or Context(tools=_EVERY_TOOL), report=None))


@contextmanager
def tracking(step: str, total: int) -> Iterator[Callable[[int], None]]:
    """Progress of work that may be long: for the tool's caller, or else on stderr."""
    context = current.get()
    with Progress(step, total) as shown:

        def update(done: int) -> None:
            if 0 < done < total:
                progress(done, total, step)
            if not (context and context.report):
                shown.update(done)

        yield update


def progress(done: float, total: float | None = None, step: str | None = None) -> None:
    """Say how far the work has come. If the call was cancelled, this is where it stops."""
    from ..runtime.call import Cancelled, cancellation

    if (cancelled := cancellation.get()) and cancelled.is_set():
        raise Cancelled
    if (context := current.get()) and context.report:
        context.report(done, total, step)
