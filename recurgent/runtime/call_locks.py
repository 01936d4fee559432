"""Locks that belong to calls rather than threads, as in nested transactions.

A call may take a turn that one of its ancestors holds, so a nested call never waits on its own
lock, while calls that run side by side exclude each other.
"""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .call import Call

#: Guards every turn, and whatever else calls share with their ancestors.
guard = threading.RLock()
_released = threading.Condition(guard)
_waiting: dict[object, tuple[Call, CallLock]] = {}
_LOOK_AGAIN_SECONDS = 0.05


class Deadlock(BaseException):
    """This call and another each hold what the other needs. No program may catch it."""


class CallLock:
    __slots__ = ("holders", "optional")

    def __init__(self, optional: bool = False) -> None:
        self.holders: list[Call] = []
        #: An optional turn only saves work, so a call goes on without it rather than deadlock.
        self.optional = optional

    def take(self, call: Call) -> None:
        if self.holders[-1:] == [call]:
            return
        with guard:
            if self.holders and not self._wait(call):
                return
            if call not in self.holders:
                call.locks.append(self)
                self.holders.append(call)

    def leave(self, call: Call, heir: Call | None) -> None:
        """With `guard` held. What a call changed stays locked until its heir ends too."""
        if call in self.holders:
            self.holders.remove(call)
        if heir and not self.optional and heir not in self.holders:
            heir.locks.append(self)
            self.holders.append(heir)
        if _waiting:
            _released.notify_all()

    def _blocker(self, call: Call) -> Call | None:
        """The outermost call that must end before `call` may have this turn."""
        if not self.holders:
            return None
        ours = set(call.lineage())
        outside = [holder for holder in self.holders[-1].lineage() if holder not in ours]
        return outside[-1] if outside else None

    def _wait(self, call: Call) -> bool:
        if not self._blocker(call):
            return True
        ticket = object()
        _waiting[ticket] = call, self
        try:
            with call.clock_stopped():
                while self._blocker(call):
                    if self._waits_for_itself(call):
                        if self.optional:
                            return False
                        raise Deadlock
                    _released.wait(_LOOK_AGAIN_SECONDS)
                    call.check()
        finally:
            del _waiting[ticket]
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
                    for waiter, lock in _waiting.values()
                    if blocker in {*waiter.lineage()} and (self.optional or not lock.optional)
                ]
        return False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=guard.acquire,
        after_in_parent=guard.release,
        after_in_child=guard._at_fork_reinit,  # type: ignore[attr-defined]
    )
