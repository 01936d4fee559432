"""Agents for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar, overload

from ... import threads
from ..agent import Agent, Method
from ..call import cancellation
from ..host_tools.waiting import callers_loop
from .operations import internals_of
from .plain import as_method, awaitable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A cancelled call gets this long to end. Only a host method that blocks needs more than 50 ms.
_WIND_DOWN_SECONDS = 1


@overload
def aio(agent: Agent) -> Any: ...
@overload
def aio(
    agent: Callable[Arguments, Coroutine[Any, Any, Result]],
) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
@overload
def aio(agent: Callable[Arguments, Result]) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
def aio(agent: Any) -> Any:
    """The same agent or function, with awaitable calls. Cancelling one commits nothing."""
    if (method := as_method(agent)) is not agent:
        return functools.wraps(agent, updated=())(awaitable(method))
    return _Awaitable(internals_of(agent).agent)


async def in_thread(work: Callable[[], Any], cancelled: threading.Event | None = None) -> Any:
    """Await `work` in a new thread. The loop's own executor would queue calls that only wait."""
    cancelled, done = cancelled or threading.Event(), Future[Any]()
    loop = asyncio.get_running_loop()

    def run() -> None:
        cancellation.set(cancelled)
        callers_loop.set(loop)
        try:
            done.set_result(work())
        except BaseException as error:
            if cancelled.is_set():
                done.set_result(None)
            else:
                done.set_exception(error)

    if not threads.start(run):
        # The call then blocks the loop, so its tools need another.
        return contextvars.copy_context().run(work)
    finished = asyncio.wrap_future(done)
    try:
        return await asyncio.shield(finished)
    except asyncio.CancelledError:
        cancelled.set()
        with contextlib.suppress(Exception):
            await asyncio.wait_for(asyncio.shield(finished), _WIND_DOWN_SECONDS)
        raise


class _Awaitable:
    """A view of an agent in which every method gives something to await."""

    _agent: Agent

    def __init__(self, agent: Agent) -> None:
        object.__setattr__(self, "_agent", agent)

    def __getattr__(self, name: str) -> Any:
        if name == "_agent" or name.startswith("__"):
            raise AttributeError(name)
        member = getattr(self._agent, name)
        if isinstance(member, Method):
            member = Method(self._agent, name)
        elif name in ("delegate", "remember"):
            return lambda *args, **kwargs: _Awaitable(member(*args, **kwargs))
        elif name not in self._agent._declaration.on_host or inspect.iscoroutinefunction(member):
            return member

        wait = awaitable(member)
        wait.__name__ = wait.__qualname__ = name
        return wait

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._agent, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._agent, name)

    def __repr__(self) -> str:
        return f"aio({self._agent!r})"
