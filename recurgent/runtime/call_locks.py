"""Locks that belong to calls rather than threads, as in nested transactions.

A call may take a lock that one of its ancestors holds, so a nested call never waits on its own
parent, while calls that run side by side exclude each other.
"""

from __future__ import annotations

import functools
import os
import threading
import weakref
from typing import TYPE_CHECKING

from .overlap.imports import acquire_between_imports

if TYPE_CHECKING:
    from ..programs.method_store import MethodStore
    from .call import Call

#: Guards every lock, and whatever else calls share with their ancestors.
mutex = threading.RLock()
_released = threading.Condition(mutex)
waiting: dict[object, tuple[Call, CallLock]] = {}
_writing: weakref.WeakKeyDictionary[MethodStore, CallLock] = weakref.WeakKeyDictionary()
every_lock: weakref.WeakSet[CallLock] = weakref.WeakSet()
_LOOK_AGAIN_SECONDS = 0.05


class Deadlock(BaseException):
    """This call and another each hold what the other needs. No program may catch it."""


class CallLock:
    """A lock that a call holds until it ends, and that the call's descendants may take too."""

    __slots__ = ("__weakref__", "holders", "optional")

    def __init__(self, optional: bool = False) -> None:
        self.holders: list[Call] = []
        #: An optional lock only saves work, so a call goes on without it rather than deadlock.
        self.optional = optional
        with mutex:
            every_lock.add(self)

    def take(self, call: Call) -> None:
        if self.holders[-1:] == [call]:
            return
        call.require_turn()
        with mutex:
            if self.holders and not self._wait(call):
                return
            if call not in self.holders:
                call.locks.append(self)
                self.holders.append(call)

    def release(self, call: Call, parent: Call | None) -> None:
        """The caller holds `mutex`. What a call committed to `parent` stays locked for it."""
        if call in self.holders:
            self.holders.remove(call)
        if parent and not self.optional and parent not in self.holders:
            parent.locks.append(self)
            self.holders.append(parent)
        if waiting:
            _released.notify_all()

    def _blocker(self, call: Call) -> Call | None:
        """The outermost call that must end before `call` may have this lock."""
        if not self.holders:
            return None
        ours = set(call.lineage())
        outside = [holder for holder in self.holders[-1].lineage() if holder not in ours]
        return outside[-1] if outside else None

    def _wait(self, call: Call) -> bool:
        if not self._blocker(call):
            return True
        ticket = object()
        waiting[ticket] = call, self
        try:
            with call.deadline.paused():
                while self._blocker(call):
                    if self._waits_for_itself(call):
                        if self.optional:
                            return False
                        raise Deadlock
                    _released.wait(_LOOK_AGAIN_SECONDS)
                    call.check()
        finally:
            del waiting[ticket]
        return True

    def _waits_for_itself(self, call: Call) -> bool:
        ours, seen, blockers = set(call.lineage()), set(), [self._blocker(call)]
        while blockers:
            blocker = blockers.pop()
            if blocker in ours:
                return True
            if blocker not in seen:
                seen.add(blocker)
                blockers += [
                    lock._blocker(waiter)
                    for waiter, lock in waiting.values()
                    if blocker in {*waiter.lineage()} and (self.optional or not lock.optional)
                ]
        return False


def writing_lock(method_store: MethodStore) -> CallLock:
    """Held while a program is written, so that twenty threads that need it cost one request."""
    with mutex:
        return _writing.setdefault(method_store, CallLock(optional=True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=functools.partial(acquire_between_imports, mutex),
        after_in_parent=mutex.release,
        after_in_child=mutex._at_fork_reinit,  # type: ignore[attr-defined]
    )
