"""What agents borrow from the floors above: the functions of the `tools` grant, and memory."""

from __future__ import annotations

import importlib
import inspect
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ..errors import UsageError
from ..notices import notice_once
from ..programs.program import PROVIDED, function_name
from ..settings import Settings
from ..signatures import outlines
from ..signatures.previews import cut
from .call import Call, current

if TYPE_CHECKING:
    from concurrent.futures import Future

Value = TypeVar("Value")

_DESCRIPTION_LIMIT = 400
_LOOK_AGAIN_SECONDS = 0.05


class ToolSource(Protocol):
    """What an agent borrows from a higher floor: a registry tool, or an MCP server."""

    def as_host_tools(self) -> Iterable[HostTool]: ...


class Memory(ToolSource, Protocol):
    """A lender that also has a say before a model is asked, and after a call."""

    def briefing(self, call: Call) -> str:
        """What the model should know first, or nothing."""

    def after(self, call: Call, ended: Ended) -> None:
        """Told of each call but an example's, once it has been committed or has failed."""


class Ended(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    value: Any
    failure: BaseException | None


def memories_for(settings: Settings) -> tuple[Memory, ...]:
    return tuple(wiring().memories_for(settings)) if settings.notes or settings.lessons else ()


def conclude(call: Call, ended: Ended) -> None:
    """The call is over, so a memory that fails must not make it seem to have failed."""
    for memory in call.internals.memories:
        try:
            memory.after(call, ended)
        except Exception as error:
            notice_once(call.internals.redact(f"a call was not remembered: {error}"))


@dataclass(frozen=True)
class HostTool:
    #: As a program calls it, so an identifier.
    name: str
    #: As source, such as `(query: str, limit: int = 10) -> dict`.
    signature: str
    description: str
    #: Runs on the host. Its arguments are a program's, and not to be trusted.
    call: Callable[..., Any]
    #: A program that has called only such functions may be repaired and run again.
    read_only: bool = False

    def as_host_tools(self) -> Iterable[HostTool]:
        return [self]

    def require_fit(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        """A call that cannot even begin has no effect, so the program can still be repaired."""
        try:
            inspect.signature(self.call).bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{self.name}{self.signature} was called wrongly: {error}") from None
        except ValueError:  # A builtin that has no signature.
            pass


class HostTools:
    def __init__(self, settings: Settings, memories: Iterable[Memory]) -> None:
        self.functions: dict[str, HostTool] = {}
        for grant in settings.tools:
            for host_tool in _lender(grant).as_host_tools():
                if host_tool.name in self.functions or host_tool.name in PROVIDED:
                    raise UsageError(
                        f"`tools` needs another name for `{host_tool.name}`: it is taken."
                    )
                self.functions[host_tool.name] = host_tool
        for memory in memories:
            for host_tool in memory.as_host_tools():
                self.functions.setdefault(host_tool.name, host_tool)

    def outline(self) -> str:
        """For a prompt."""
        stubs = [
            f"def {host_tool.name}{host_tool.signature}:\n"
            + outlines.docstring(cut(host_tool.description or host_tool.name, _DESCRIPTION_LIMIT))
            for host_tool in self.functions.values()
        ]
        return (
            "\n\n".join(["# These functions exist, and need no import.", *stubs]) if stubs else ""
        )


def wiring() -> Any:
    # By name, because it stands above the runtime.
    return importlib.import_module("recurgent.wiring")


def _lender(grant: Any) -> ToolSource:
    if isinstance(grant, str):
        grant = wiring().lender_named(grant)
    if hasattr(type(grant), "as_host_tools"):
        lender: ToolSource = grant
        return lender
    name = getattr(grant, "__name__", "")
    if name != function_name(name):
        raise UsageError(f"A function in `tools` needs a name to be called by; {grant!r} has none.")
    try:
        signature = str(inspect.signature(grant))
    except ValueError:
        signature = "(*args)"
    return HostTool(name, signature, inspect.getdoc(grant) or "", _HostFunction(grant))


class _HostFunction:
    """Gives a value, whether the function returns one or something to await."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        value = self.__wrapped__(*args, **kwargs)
        return _finish(value) if inspect.isawaitable(value) else value


def _finish(awaitable: Awaitable[Any]) -> Any:
    """On a loop and a thread of its own, since the caller's thread may be running a loop."""
    import asyncio
    from concurrent.futures import Future

    async def serve() -> None:
        task = asyncio.ensure_future(awaitable)
        while not task.done():
            await asyncio.wait([task], timeout=_LOOK_AGAIN_SECONDS)
            if outcome.cancelled():
                return  # The loop cancels the task as it closes.
        if outcome.set_running_or_notify_cancel():
            outcome.set_result(task)

    outcome: Future[asyncio.Future[Any]] = Future()
    threading.Thread(target=copy_context().run, args=(asyncio.run, serve()), daemon=True).start()
    return wait_for(outcome).result()


def wait_for(future: Future[Value], seconds: float = math.inf) -> Value:
    """Its result. It is cancelled when the call in progress must stop, or with a TimeoutError."""
    from concurrent.futures import wait

    call, deadline = current.get(), time.monotonic() + seconds
    try:
        while not wait([future], _LOOK_AGAIN_SECONDS).done:
            if call:
                call.check()
            if time.monotonic() > deadline:
                raise TimeoutError
        return future.result()
    finally:
        future.cancel()
