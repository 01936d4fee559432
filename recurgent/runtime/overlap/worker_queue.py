"""Bounds the awaited calls that run programs. Each has a thread, so nothing else limits them."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ...threads import ProcessLock
from ..call import Cancelled, cancellation, current
from ..internals import AgentInternals

#: How many of them are under way at once, unless `concurrency` is higher.
LIMIT = 32

_LOOK_AGAIN_SECONDS, _STALLED_SECONDS = 0.25, 1
_has_place = ContextVar("recurgent_has_place", default=False)


class WorkerQueue:
    """The calls that are under way, and those that wait for a place.

    Only an outermost call waits here, before it takes any lock, so none waits for its parent.
    """

    def __init__(self) -> None:
        self._lock = ProcessLock()
        self.reset()

    def reset(self) -> None:
        #: Each call is known by the event that tells it to go on.
        self._admitted: set[threading.Event] = set()
        self._waiting: deque[threading.Event] = deque()
        self._moved_at = 0.0

    def is_needed(self, internals: AgentInternals, method: str) -> bool:
        declared = internals.declaration.methods.get(method)
        return not (current.get() or _has_place.get() or (declared and declared.is_judge))

    @contextmanager
    def place(self, concurrency: int) -> Iterator[None]:
        limit, own = max(LIMIT, concurrency), threading.Event()
        cancelled, token = cancellation.get() or threading.Event(), _has_place.set(True)
        try:
            with self._lock():
                self._waiting.append(own)
                self._admit_up_to(limit)
            while not own.wait(_LOOK_AGAIN_SECONDS) and not cancelled.is_set():
                self._admit_one_if_stalled()
            if cancelled.is_set():
                raise Cancelled
            yield
        finally:
            _has_place.reset(token)
            with self._lock():
                if own in self._admitted:
                    self._admitted.remove(own)
                    self._moved_at = time.monotonic()
                elif own in self._waiting:
                    self._waiting.remove(own)
                self._admit_up_to(limit)

    def _admit_up_to(self, limit: int) -> None:
        while self._waiting and len(self._admitted) < limit:
            self._admit(self._waiting.popleft())

    def _admit_one_if_stalled(self) -> None:
        """Admit the newest call if none has moved, since a running call's tool may wait for it."""
        if time.monotonic() - self._moved_at > _STALLED_SECONDS:
            with self._lock():
                if self._waiting and time.monotonic() - self._moved_at > _STALLED_SECONDS:
                    self._admit(self._waiting.pop())

    def _admit(self, call: threading.Event) -> None:
        self._admitted.add(call)
        self._moved_at = time.monotonic()
        call.set()


queue = WorkerQueue()
