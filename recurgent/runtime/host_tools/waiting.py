"""Waits for host work in a way that the deadline and the cancellation of a call can interrupt."""

from __future__ import annotations

import asyncio
import math
import threading
import time
from collections.abc import Awaitable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from ..call import current

Value = TypeVar("Value")

_LOOK_AGAIN_SECONDS = 0.05

#: The loop that awaits the current call. A tool's clients may work on no other.
callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar(
    "recurgent_loop", default=None
)


def finish(awaitable: Awaitable[Any]) -> Any:
    """The awaited value, from the loop that awaits the call, or else from one in a new thread."""

    async def on_callers_loop() -> Any:
        callers_loop.set(None)  # If it calls an agent without `aio`, that blocks this loop.
        return await awaitable

    if (loop := callers_loop.get()) and loop.is_running():
        return wait_for(asyncio.run_coroutine_threadsafe(on_callers_loop(), loop))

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
    """The future's result. It is cancelled if the current call must stop, or `seconds` pass."""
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
