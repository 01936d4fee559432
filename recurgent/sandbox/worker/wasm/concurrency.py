"""WASI has no threads. Thread pools and asyncio still give their results, one task at a time."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from ..link import Link


class _Loop(asyncio.BaseEventLoop):
    """An event loop that has only timers to wait for."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, seconds: float | None) -> list[Any]:
        if seconds is None:
            raise RuntimeError("every task waits for another, so none can go on")
        time.sleep(seconds)
        return []

    def _process_events(self, _events: Any = None) -> None:
        pass

    _write_to_self = _process_events

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        pass


def _submit(link: Link, pool: Any, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if pool._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    if "_context" not in vars(pool):
        pool._context = pool._create_worker_context()
        pool._context.initialize()
    future = concurrent.futures.Future[Any]()
    # The host then takes the task's requests as it takes a thread's, which come in any order.
    main_thread, link.main_thread = link.main_thread, -1
    try:
        future.set_result(work(*args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    finally:
        link.main_thread = main_thread
    return future


def _refuse_to_start(_thread: Any) -> NoReturn:
    raise RuntimeError(
        "the WebAssembly sandbox has no threads. Use a loop, or "
        "concurrent.futures.ThreadPoolExecutor, which runs its tasks in turn"
    )


def install(link: Link) -> None:
    threading.Thread.start = _refuse_to_start  # type: ignore[method-assign,assignment]
    pools: Any = concurrent.futures.ThreadPoolExecutor
    pools.submit = lambda *task, **options: _submit(link, *task, **options)
    asyncio.new_event_loop = asyncio.events.new_event_loop = _Loop
