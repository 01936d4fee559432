"""Does pieces of work side by side, within the current call."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TypeVar

from ... import threads

Value = TypeVar("Value")


def in_order(works: Sequence[Callable[[], Value]], at_once: int) -> list[Value]:
    """Their results, in their order. The first failure is raised without waiting for the rest.

    Unlike a `ThreadPoolExecutor`, this also works from an `atexit` handler.
    """
    waiting, results = deque(enumerate(works)), dict[int, Value]()
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    is_over = threading.Event()

    def serve() -> None:
        while not is_over.is_set():
            try:
                index, work = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = copy_context().run(work)
            except BaseException as error:
                is_over.set()
                ended.put(error)
            else:
                ended.put(None)

    try:
        for _ in works[:at_once]:
            threads.start_or_do(serve)
        for _ in works:
            if error := ended.get():
                raise error
    finally:
        is_over.set()
    return [results[index] for index in range(len(works))]
