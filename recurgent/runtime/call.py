"""One call in progress: its place in the tree, its clock, and the state it has yet to commit."""

from __future__ import annotations

import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import ProgramTimeoutError, RecurgentError
from .call_locks import CallLock, guard
from .llm.spending import Account, Meter

if TYPE_CHECKING:
    from ..programs.program import Program
    from .generation.examples import ExampleRun
    from .internals import AgentInternals
    from .originals import Original

Value = TypeVar("Value")

ABSENT: Any = object()

current: ContextVar[Call | None] = ContextVar("recurgent_call", default=None)
#: Set by whoever may want to cancel the calls that start in this context.
cancellation: ContextVar[threading.Event | None] = ContextVar("recurgent_cancel", default=None)


_ids = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ids.seed)


class Cancelled(BaseException):
    """Nobody wants this call's result any more. No program may catch it."""


class RepairableError(Exception):
    """A failure that another program might not have. `error` is raised if none is found."""

    def __init__(self, error: RecurgentError, code: str | None = None) -> None:
        self.error, self.code = error, code


class Call:
    """A transaction. What it writes reaches its parent when it ends well, and nobody otherwise.

    A call without a method is a mere scope: it is not logged and adds no depth.
    """

    # What most calls never change.
    caller: Call | None = None
    depth = 0
    example_run: ExampleRun | None = None
    deadline: float | None = None
    attempt = 0
    #: How many items it answered, if it is a batch of `recurgent.map`.
    batch = 0
    program: Program | None = None
    prompt: tuple[str, str] | None = None
    failures: tuple[RepairableError, ...] = ()
    account: Account | None = None
    #: The records that its program was sent with a mark, which is their place here.
    originals: list[Original] | None = None
    #: Whether it has written a file, sent a request or run host code, so must not run again.
    has_effects = False
    #: Whether the same state and arguments might give another result.
    is_impure = False
    #: Set on the root once a budget is spent, in case host code swallows the error.
    stop: RecurgentError | None = None
    _has_succeeded = False
    _has_ended = False
    _epoch = 0
    _clock_stops = 0
    _stopped_at = 0.0

    def __init__(
        self, internals: AgentInternals, method: str | None = None, meter: Meter | None = None
    ) -> None:
        self.internals, self.method = internals, method
        self.id = _ids.getrandbits(64).to_bytes(8).hex()
        self.parent = parent = current.get()
        self.writes: dict[AgentInternals, dict[str, Any]] = {}
        self.locks: list[CallLock] = []
        #: The agents that its program was handed, and may therefore refer to.
        self.agents = {internals.number: internals}
        #: The keys of its own agent that it, or a sibling method, looked at.
        self.keys_read: set[str] = set()
        budget = internals.settings.budget
        if parent is None:
            self.meters: tuple[Meter, ...] = (meter or Meter(budget),)
            self._cancelled = cancellation.get()
            return
        self.caller = parent if parent.method else parent.caller
        self.depth = self.caller.depth + 1 if self.caller else 0
        self.example_run, self.meters = parent.example_run, parent.meters
        if budget != parent.meters[-1].budget:
            self.meters += (Meter(budget, self.depth),)
        self._cancelled, self._parent_epoch = parent._cancelled, parent._epoch

    def __enter__(self) -> Call:
        current.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.deadline = None
        with guard:
            try:
                if kind is None:
                    if self.parent or self.stop or self._cancelled:
                        self.check()
                    self._has_succeeded = True
            finally:
                self._end()

    def run(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """`work(self, *arguments)` within the call. An outermost call must be made this way.

        Ctrl-C can strike a bare `with` as it begins or ends, which would leave the call open: its
        agents locked, and every later call of the thread waiting for it to commit.
        """
        try:
            with self:
                return work(self, *arguments)
        except BaseException:
            with guard:
                while (call := current.get()) and self in call.lineage():
                    call._end()
            raise

    def _end(self) -> None:
        """With `guard` held. If it is cut short, it can be done again."""
        parent = self.parent
        if self._has_succeeded:
            self._commit()
        self._has_ended = True
        # Even a failed call's reads may have steered its parent.
        if parent and parent.internals is self.internals:
            parent.keys_read |= self.keys_read
        for lock in self.locks:
            lock.leave(self, parent if self._has_succeeded else None)
        current.set(parent)

    def lineage(self) -> Iterator[Call]:
        """This call, then each ancestor."""
        call: Call | None = self
        while call:
            yield call
            call = call.parent

    def read(self, internals: AgentInternals, key: str) -> Any:
        internals.lock.take(self)
        return self.peek(internals, key)

    def peek(self, internals: AgentInternals, key: str) -> Any:
        """The value as this call sees it, or ABSENT, without waiting for the agent's turn."""
        call: Call | None = self
        while call:
            if call.writes and key in call.writes.get(internals, ()):
                return call.writes[internals][key]
            call = call.parent
        return internals.state.get(key, ABSENT)

    def snapshot(self, internals: AgentInternals) -> dict[str, Any]:
        with guard:
            state = internals.state.copy()
            for call in reversed([*self.lineage()]):
                state |= call.writes.get(internals, {})
        return {key: value for key, value in state.items() if value is not ABSENT}

    def write(self, internals: AgentInternals, changes: dict[str, Any]) -> None:
        internals.lock.take(self)
        self.writes.setdefault(internals, {}).update(changes)

    def roll_back(self) -> None:
        """Forget this attempt, and disown whatever it left running."""
        with guard:
            self.writes, self.is_impure = {}, False
            self._epoch += 1

    def _commit(self) -> None:
        for internals, changes in self.writes.items():
            if self.parent:
                self.parent.writes.setdefault(internals, {}).update(changes)
                continue
            for key, value in changes.items():
                if value is ABSENT:
                    internals.state.pop(key, None)
                else:
                    internals.state[key] = value
        self.writes = {}

    def note_outside(self, effect: bool = False) -> None:
        """The call has depended on, or with `effect` changed, something beyond its state."""
        for call in self.lineage():
            if call.example_run is not self.example_run:
                return
            call.is_impure = True
            call.has_effects |= effect

    def check(self) -> None:
        """Raise if this call, or any that waits for it, may not go on."""
        if self._cancelled and self._cancelled.is_set():
            raise Cancelled
        for call in self.lineage():
            if call.stop:
                raise call.stop
            if call._has_ended or (call.parent and call.parent._epoch != call._parent_epoch):
                raise Cancelled
            if call.deadline and not call._clock_stops and time.monotonic() > call.deadline:
                raise ProgramTimeoutError(
                    f"{call.internals.label}.{call.method} was stopped after "
                    f"{call.internals.settings.timeout:g} seconds. If it needs longer, raise `timeout`."
                )

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """Waiting for a model, or for a turn, is no program's running time."""
        with guard:
            for call in self.lineage():
                if not call._clock_stops:
                    call._stopped_at = time.monotonic()
                call._clock_stops += 1
        try:
            yield
        finally:
            with guard:
                for call in self.lineage():
                    if call._clock_stops == 1 and call.deadline:
                        call.deadline += time.monotonic() - call._stopped_at
                    call._clock_stops -= 1

    @contextmanager
    def spending(self) -> Iterator[None]:
        """A budget that runs out in here stops the whole tree."""
        try:
            yield
        except RecurgentError as error:
            *_, root = self.lineage()
            root.stop = error
            raise
