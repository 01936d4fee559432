"""Threads and locks that also work after a fork, under gevent, and while the interpreter exits."""

from __future__ import annotations

import contextvars
import os
import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any


def start(work: Callable[[], object]) -> threading.Thread | None:
    """Do `work` in a daemon thread, in a copy of this context. None if no thread can start.

    Python 3.12 starts none from an `atexit` handler, and a container may limit their number.
    """
    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        # Ctrl-C can come out of `start` as another RuntimeError, with the thread already running.
        if not str(error).startswith("can't"):
            raise
        return None
    return thread


def start_or_do(work: Callable[[], object]) -> None:
    """Do `work` in a thread if one can start, and otherwise here and now."""
    if not start(work):
        contextvars.copy_context().run(work)


class ProcessLock:
    """Gives a reentrant lock when it is called, as in `with lock():`.

    A forked child gets a new one, since the holder of the old one is not there to release it.
    So does a process that gevent has patched since, in which the old one excludes no greenlet.
    """

    __slots__ = ("_locks",)

    def __init__(self) -> None:
        self._locks: dict[Hashable, AbstractContextManager[Any]] = {}

    def __call__(self) -> AbstractContextManager[Any]:
        key = os.getpid(), threading.get_ident
        return self._locks.get(key) or self._locks.setdefault(key, threading.RLock())
