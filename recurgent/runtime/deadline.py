"""How long a call's program may still run."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from .call_locks import mutex


class Deadline:
    """A run's time limit. It pauses while the call, or a child, waits for a model or a lock."""

    _ends_at: float | None = None
    _pauses = 0
    _paused_at = 0.0

    def __init__(self, parent: Deadline | None) -> None:
        self._parent = parent

    def start(self, seconds: float) -> None:
        self._ends_at = time.monotonic() + seconds

    def clear(self) -> None:
        self._ends_at = None

    def seconds_left(self) -> float | None:
        """None unless a program is running."""
        ends_at = self._ends_at
        return None if ends_at is None else ends_at - time.monotonic()

    def has_passed(self) -> bool:
        return not self._pauses and (self.seconds_left() or 0) < 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._parent.paused() if self._parent else nullcontext():
            with mutex:
                if not self._pauses:
                    self._paused_at = time.monotonic()
                self._pauses += 1
            try:
                yield
            finally:
                with mutex:
                    if self._pauses == 1 and (ends_at := self._ends_at):
                        self._ends_at = ends_at + time.monotonic() - self._paused_at
                    self._pauses -= 1
