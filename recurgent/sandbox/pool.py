"""Keeps idle workers for their next call. Nobody waits here: if none is idle, one starts."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Hashable
from pathlib import Path

from ..errors import UsageError
from .backends import granted_paths, inline
from .backends.base import Backend, Profile, Worker
from .backends.process import launcher
from .shared.grants import Grants

#: By the `sandbox` setting.
BACKENDS: dict[str, Backend] = {"process": launcher, "inline": inline}
IDLE_LIMIT = 24
IDLE_SECONDS = 60.0
_PROGRAMS_PER_WORKER = 500


def pool_key(profile: Profile) -> Hashable:
    """What an idle worker must match. The kernel grants inodes, so a replaced file changes it."""
    grants = profile.grants
    if not (grants.read or grants.write):
        return profile
    return profile, *(_identity(path, grants) for path in grants.read + grants.write)


def _identity(path: str, grants: Grants) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        if path not in grants.write:
            return None
    # The kernel can only grant what exists.
    try:
        if os.name != "posix":  # Windows cannot open a name within a folder, and has no lock-down.
            os.makedirs(os.path.dirname(path) if Path(path).suffix else path, exist_ok=True)
            return None
        with granted_paths.opened(path, create=True) as descriptor:
            return os.fstat(descriptor).st_ino
    except OSError as error:
        raise UsageError(f"write=[{path!r}] cannot be created: {error.strerror}.") from None


class Pool:
    """The idle workers of this process."""

    #: Each worker with its key and the time when it fell idle, oldest first.
    _idle: list[tuple[Hashable, Worker, float]]

    def __init__(self) -> None:
        self._reset()

    def take(self, key: Hashable, profile: Profile) -> Worker:
        with self._lock:
            for index in range(len(self._idle) - 1, -1, -1):
                if self._idle[index][0] == key:
                    return self._idle.pop(index)[1]
        return BACKENDS[profile.sandbox].start(profile)

    def give_back(self, key: Hashable, worker: Worker) -> None:
        if len(worker.programs) > _PROGRAMS_PER_WORKER:
            worker.stop()
            return
        with self._lock:
            self._idle.append((key, worker, time.monotonic()))
            surplus = self._idle.pop(0)[1] if len(self._idle) > IDLE_LIMIT else None
            if not self._sweep_is_due:
                self._schedule_sweep()
        if surplus:
            surplus.stop()

    def evict(self, idle_for: float = 0) -> None:
        cutoff = time.monotonic() - idle_for
        with self._lock:
            stale = [worker for _, worker, since in self._idle if since <= cutoff]
            del self._idle[: len(stale)]
        for worker in stale:
            worker.stop()

    def discard(self, key: Hashable) -> None:
        with self._lock:
            doomed = [worker for place, worker, _ in self._idle if place == key]
            self._idle = [entry for entry in self._idle if entry[0] != key]
        for worker in doomed:
            worker.stop()

    def disown(self) -> None:
        """In a forked child: the workers are the parent's, so they are dropped but not killed."""
        for _, worker, _ in self._idle:
            worker.channel.close()
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._idle = []
        self._sweep_is_due = False

    def _schedule_sweep(self) -> None:
        self._sweep_is_due = True
        timer = threading.Timer(IDLE_SECONDS, self._sweep)
        timer.daemon = True
        timer.start()

    def _sweep(self) -> None:
        self.evict(IDLE_SECONDS)
        with self._lock:
            self._sweep_is_due = False
            if self._idle:
                self._schedule_sweep()


pool = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.disown)
