"""One call in progress, and its place in the tree of calls."""

from __future__ import annotations

import os
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import ProgramTimeoutError
from .attempts import Attempt, EffectRefused, ExampleRun
from .call_locks import CallLock, mutex
from .deadline import Deadline
from .effects.record import Record
from .llm.spending import CallBudget, Meter
from .overlap.early_start import EarlyStart, NotItsTurn
from .transaction import Transaction

if TYPE_CHECKING:
    from recurgent_providers import Request

    from ..programs.method_store import MethodStore
    from .effects.outcomes import Inputs
    from .fit.shapes import Data
    from .internals import AgentInternals
    from .kept.keeper import Keeper
    from .observers import Observer
    from .values.originals import Original

Value = TypeVar("Value")

current: ContextVar[Call | None] = ContextVar("recurgent_call", default=None)
#: Set by whoever may want to cancel the calls that start in this context.
cancellation: ContextVar[threading.Event | None] = ContextVar("recurgent_cancel", default=None)
#: The inputs of each tool or real method within which this code runs, the innermost last.
running_host_code: ContextVar[tuple[Inputs, ...]] = ContextVar("recurgent_host_code", default=())

_ids = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ids.seed)


def new_id() -> str:
    return _ids.getrandbits(64).to_bytes(8).hex()


class Cancelled(BaseException):
    """Nobody wants this call's result any more. No program may catch it."""


class Call:
    """A node in the tree of calls, with its own transaction, deadline, budget and attempts.

    A call without a method only groups changes to the state: it is not logged and adds no depth.
    """

    #: The nearest ancestor that has a method.
    caller: Call | None = None
    depth = 0
    example_run: ExampleRun | None = None
    #: The latest attempt, and all those that failed.
    attempt = Attempt()
    failures: tuple[Attempt, ...] = ()
    last_request: Request | None = None
    #: The files of the cache that hold the replies to its requests.
    kept_replies: tuple[Path, ...] = ()
    #: Set if it is an item of a `map` that started before its turn, or a part of one.
    early: EarlyStart | None = None
    #: The programs that its latest prompt quotes.
    shown_code: tuple[str, ...] = ()
    #: Whether it is a batch of `recurgent.map`, and how many items it answered.
    is_batch = False
    batch_size = 0
    #: The items of the `map` that it is part of.
    data: Data | None = None
    #: For the log: how many of those have a shape that their program was not written for.
    new_shape_rows = 0
    #: For a batch: which of its items may have had effects.
    acting_items = range(0)
    forbids_effects = False
    #: Made at the first step on the host. An outermost call also has one for each example.
    record: Record | None = None
    records_of_examples: dict[tuple[MethodStore, str], Record] | None = None
    #: How its stored program has failed on this very call, so that it need not be run again.
    failed_before: Attempt | None = None
    #: The records that its program was sent with a mark, which is their index here.
    originals: list[Original] | None = None
    #: The kept agents that it holds, and stores if it succeeds.
    keepers: tuple[Keeper, ...] = ()
    observers: Sequence[Observer] = ()
    _has_succeeded = False
    _has_ended = False

    def __init__(
        self, internals: AgentInternals, method: str | None = None, meter: Meter | None = None
    ) -> None:
        self.internals, self.method = internals, method
        self.id = new_id()
        self.parent = parent = current.get()
        self.locks: list[CallLock] = []
        #: The agents that its program was handed, and may therefore refer to, by number.
        self.agents = {internals.number: internals}
        #: The keys of its own agent that it, or a method that it called on `self`, looked at.
        self.keys_read: set[str] = set()
        if parent:
            self.caller = parent if parent.method else parent.caller
            self.depth = self.caller.depth + 1 if self.caller else 0
            self.example_run, self.early = parent.example_run, parent.early
        self.transaction: Transaction = Transaction(parent.transaction if parent else None)
        self.deadline: Deadline = Deadline(parent.deadline if parent else None)
        self.budget: CallBudget = CallBudget(
            internals.settings.budget, parent.budget if parent else None, self.depth, meter
        )
        self._cancelled: threading.Event | None = (
            parent._cancelled if parent else cancellation.get()
        )

    def __enter__(self) -> Call:
        current.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with mutex:
            try:
                if kind is None:
                    if self.parent or self.budget.overrun or self._cancelled:
                        self.check()
                    self._has_succeeded = True
            finally:
                self.end()

    def run(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """`work(self, *arguments)` within the call. An outermost call must be made this way.

        Ctrl-C can strike a bare `with` as it begins or ends, which would leave the call open: its
        agents locked, and every later call of the thread waiting for it to commit.
        """
        try:
            with self:
                if keeper := self.internals.keeper:
                    keeper.hold(self)
                value = work(self, *arguments)
                for keeper in self.keepers:
                    self.check()
                    keeper.save(self)
                return value
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                import traceback

                # A `with` that was struck in that way holds its lock as long as its frame lives.
                traceback.clear_frames(error.__traceback__)
            with mutex:
                while (call := current.get()) and self in call.lineage():
                    call.end()
            raise

    def end(self) -> None:
        """The caller holds `mutex`. If Ctrl-C cuts this short, it can be done again."""
        parent = self.parent
        if self._has_succeeded:
            self.transaction.commit()
        else:
            self.transaction.undo()
        self._has_ended = True
        # Even a failed call's reads may have steered its parent.
        if parent and parent.internals is self.internals:
            parent.keys_read |= self.keys_read
        for keeper in self.keepers:
            keeper.release(self._has_succeeded)
        self.keepers = ()
        for lock in self.locks:
            lock.release(self, parent if self._has_succeeded else None)
        current.set(parent)

    def lineage(self) -> Iterator[Call]:
        """This call, then each ancestor."""
        call: Call | None = self
        while call:
            yield call
            call = call.parent

    @property
    def outermost(self) -> Call:
        return self.parent.outermost if self.parent else self

    def lock(self, internals: AgentInternals) -> None:
        """Keep other calls away from the agent's state until this one ends."""
        if internals.keeper:
            internals.keeper.hold(self)
        if self.early and self.early.is_early:
            self.early.has_read_state = True
            self.note_outside()
        else:
            internals.lock.take(self)

    def require_turn(self) -> None:
        """This comes before anything that the items of a `map` must do in their order."""
        if self.early and self.early.is_early:
            raise NotItsTurn

    def read(self, internals: AgentInternals, key: str) -> Any:
        """An entry of the agent's state, or ABSENT. The agent stays locked from here on."""
        self.lock(internals)
        value = self.transaction.peek(internals, key)
        for inputs in running_host_code.get():
            inputs.note(internals, key, value)
        return value

    def write(self, internals: AgentInternals, changes: dict[str, Any]) -> None:
        self.require_turn()
        is_own_program = self.method is not None and internals is self.internals
        for key, value in changes.items():
            internals.note_write(key, self.read(internals, key), value, is_own_program)
        self.transaction.writes.setdefault(internals, {}).update(changes)

    def note_outside(self, effect: bool = False, is_recorded: bool = False) -> None:
        """The call has depended on, or with `effect` changed, something beyond its state."""
        if effect:
            self.require_turn()
        if effect and any(call.forbids_effects for call in self.lineage()):
            raise EffectRefused(f"{self.title} writes a file, uses the network or runs your code.")
        for inputs in running_host_code.get() if effect else ():
            inputs.has_acted = True
        for record in self.records() if effect and not is_recorded else ():
            record.has_gap = True
        for call in self.lineage():
            if call.example_run is not self.example_run:
                return
            call.transaction.is_impure = True
            call.transaction.has_effects |= effect

    def records(self) -> list[Record]:
        """Those that a step of this call goes into, its own first.

        They end at an example, and at host code, which is itself one step for the calls beyond.
        """
        beyond, found = [inputs.call for inputs in running_host_code.get()], list[Record]()
        with mutex:
            for call in self.lineage():
                if call.example_run is not self.example_run or (found and call in beyond):
                    break
                call.record = call.record or Record()
                found.append(call.record)
        return found

    def start_over(self) -> bool:
        """Undo the present attempt so that another can follow, unless that would repeat effects."""
        with mutex:
            if self.record and not self.record.can_answer_again:
                return False
            self.transaction.roll_back()
            if self.record:
                self.record.rewind()
        return True

    def check(self) -> None:
        """Raise if this call, or any that waits for it, may not go on."""
        if (self._cancelled and self._cancelled.is_set()) or (
            self.early and self.early.is_called_off
        ):
            raise Cancelled
        for call in self.lineage():
            if call.budget.overrun:
                raise call.budget.overrun
            if call._has_ended or call.transaction.is_orphaned:
                raise Cancelled
            if call.deadline.has_passed():
                raise ProgramTimeoutError(
                    f"{call.title} was stopped after {call.internals.settings.timeout:g} seconds. "
                    "If it needs longer, raise `timeout`."
                )

    @property
    def title(self) -> str:
        """The agent and the method, for messages."""
        return f"{self.internals.label}.{self.method}"
