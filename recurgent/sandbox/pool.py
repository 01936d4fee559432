"""Keeps idle workers for their next call. Nobody waits here: if none is idle, one starts."""

from __future__ import annotations

import contextlib
import contextvars
import os
import random
import threading
import time
from collections.abc import Callable, Hashable
from itertools import chain

from .. import descriptors, threads
from ..errors import ExecutionError, UsageError
from .backends import automatic, granted_paths, inline
from .backends.base import Backend, Profile, Worker
from .backends.process import launcher as process
from .backends.wasm import launcher as wasm
from .shared.channel import ChannelClosed
from .shared.grants import Grants

#: By the `sandbox` setting.
BACKENDS: dict[str, Backend] = {
    "auto": automatic,
    "process": process,
    "wasm": wasm,
    "inline": inline,
}
#: How many workers may be idle. One that may import packages is larger, and counts for several.
IDLE_LIMIT, _WEIGHT_WITH_PACKAGES = 68, 4
IDLE_SECONDS = 60.0
_PROGRAMS_PER_WORKER = 500
_chance = random.Random(0)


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
        return granted_paths.created(path)
    except OSError as error:
        raise UsageError(f"write=[{path!r}] cannot be created: {error.strerror}.") from None


class Pool:
    """The idle workers of this process."""

    #: By key, with the one that has been idle longest first.
    _idle: dict[Hashable, list[Worker]]

    def __init__(self) -> None:
        #: The kinds of sandbox in which a worker has started.
        self._working: set[str] = set()
        self._reset()

    def take(self, key: Hashable, profile: Profile) -> Worker:
        if worker := self.take_idle(key):
            return worker
        try:
            worker = BACKENDS[profile.sandbox].start(profile)
        except OSError as error:
            failure = ExecutionError(f"No sandbox worker can be started: {error}.")
            failure.retriable = True
            raise failure from error
        self._working.add(profile.sandbox)
        worker.weight = _WEIGHT_WITH_PACKAGES if profile.grants.imports else 1
        return worker

    def require_sandbox(self, profile: Profile) -> None:
        """Raise now if this kind of sandbox cannot run here. The worker is kept for the call."""
        if profile.sandbox not in self._working:
            with contextlib.suppress(ChannelClosed):
                self.give_back(key := pool_key(profile), self.take(key, profile))

    def take_idle(self, key: Hashable) -> Worker | None:
        with self._lock:
            if not (workers := self._idle.get(key)):
                return None
            self._weight -= workers[-1].weight
            return workers.pop()

    def give_back(self, key: Hashable, worker: Worker) -> None:
        if len(worker.programs) > _PROGRAMS_PER_WORKER:
            worker.stop()
            return
        worker.idle_since = time.monotonic()
        with self._lock:
            self._idle.setdefault(key, []).append(worker)
            self._weight += worker.weight
        if not self._sweep_is_due:
            self._schedule_sweep()
        while self._weight > IDLE_LIMIT:
            self._make_room()

    def evict(self, idle_for: float = 0) -> None:
        cutoff = time.monotonic() - idle_for
        self._stop(lambda _, worker: worker.idle_since <= cutoff)

    def discard(self, key: Hashable) -> None:
        self._stop(lambda place, _: place == key)

    def _make_room(self) -> None:
        """Stop any of the older half: where roles take turns, the very oldest is needed next."""
        with self._lock:
            idle = sorted(chain(*self._idle.values()), key=lambda worker: worker.idle_since)
        chosen = idle and idle[_chance.randrange(len(idle) // 2 or 1)]
        self._stop(lambda _, worker: worker is chosen)

    def _stop(self, is_meant: Callable[[Hashable, Worker], bool]) -> None:
        stopped = []
        with self._lock:
            for key, workers in [*self._idle.items()]:
                for worker in [each for each in workers if is_meant(key, each)]:
                    workers.remove(worker)
                    stopped.append(worker)
                if not workers:
                    del self._idle[key]
            self._weight = sum(each.weight for workers in self._idle.values() for each in workers)
        for worker in stopped:
            worker.stop()

    def disown(self) -> None:
        """In a forked child: the workers are the parent's, so they are dropped but not killed."""
        descriptors.check()
        for workers in self._idle.values():
            for worker in workers:
                worker.channel.close()
        self._reset()

    def forget(self) -> None:
        """The host has closed the workers' descriptors, which has ended them."""
        for worker in chain(*self._idle.values()):
            worker.channel.forget()
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._idle, self._weight = {}, 0
        self._sweep_is_due = False

    def _schedule_sweep(self) -> None:
        self._sweep_is_due = True
        # Starting a thread lets other greenlets run, so the lock must not be held here.
        contextvars.Context().run(threads.start, self._sweep)

    def _sweep(self) -> None:
        threading.Event().wait(IDLE_SECONDS)
        descriptors.check()
        self.evict(IDLE_SECONDS)
        self._sweep_is_due = False
        if self._idle:
            self._schedule_sweep()


pool = Pool()
descriptors.on_loss.append(pool.forget)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.disown)
