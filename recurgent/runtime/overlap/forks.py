"""A forked child has only the thread that forked. The other threads' calls are undone in it."""

from __future__ import annotations

import contextvars
import functools
import gc
import os
import sys
import threading

from .. import call_locks, masking
from ..call import Call, current
from ..call_locks import mutex
from .worker_queue import queue


def watch() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_in_child)


def _in_child() -> None:
    left_behind = _of_other_threads()
    for call in sorted(left_behind, key=lambda call: -len([*call.lineage()])):
        masking.open_calls.pop(call, None)
        with mutex:
            contextvars.Context().run(call.end)
    call_locks.waiting.clear()
    queue.reset()
    if tempfile := sys.modules.get("tempfile"):
        # A first call holds this lock while it looks for the temporary folder.
        vars(tempfile)["_once_lock"] = threading.Lock()
    if left_behind and sys.version_info < (3, 12):
        # In this version each cached property has one lock for all its objects.
        for each in gc.get_referrers(functools.cached_property):
            if type(each) is functools.cached_property:
                vars(each)["lock"] = threading.RLock()


def _of_other_threads() -> set[Call]:
    holders = (call for lock in [*call_locks.every_lock] for call in lock.holders)
    known = {each for call in (*masking.open_calls, *holders) for each in call.lineage()}
    return known.difference(own.lineage() if (own := current.get()) else ())
