"""Keeps an agent and its stored copy in step, with one call at a time across processes."""

from __future__ import annotations

import atexit
import contextvars
import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from ...errors import ExecutionError, RecurgentError, UsageError
from ...notices import notice, notice_once
from ...settings import Settings
from ...storage.locks import attempted
from ...threads import ProcessLock
from ..call import Call
from ..call_locks import CallLock, mutex
from ..internals import AgentInternals
from ..transaction import Transaction
from .database import Row
from .family import Family, stored_terms

Value = TypeVar("Value")

WAIT_SECONDS = 600

_QUIET_SECONDS = 5
_MOST_WATCHED = 100
#: The keepers whose lists, dicts and the like the user has read, and may have changed in place.
_watched: dict[Keeper, None] = {}


class Busy(ExecutionError):
    """Another call has held a kept agent for too long."""

    retriable = True


class Keeper:
    """Loads, locks and stores one kept agent, with all the agents in its state."""

    _alone: tuple[Call, Callable[[float], None]] | None = None

    def __init__(self, root: AgentInternals, base: type[Any]) -> None:
        assert root.settings.keep
        self._root, self._family = root, Family(root, base)
        self._row = Row(root.settings.keep, root.settings.project)
        #: What the agent was last known to be in the database, and what the holder has saved.
        self._revision, self._text = -1, ""
        self._saved: tuple[int, str] | None = None
        self._members: set[AgentInternals] = set()
        self._lock, self._loading, self._file_lock = CallLock(), ProcessLock(), ExitStack()
        for other in [*_watched]:
            if other._row.id == self._row.id:
                other._save_changes_in_place()
        if self._row.revision() is None:
            text = self._family.dump(Transaction(None))
            if self._row.create(root.label, text):
                self._revision, self._text = 0, text
                self._adopt_members()
        self.refresh()

    @property
    def unread(self) -> set[str]:
        """The root's entries that came from the database, and that the user has not read since."""
        return self._family.loaded_keys

    def refresh(self) -> None:
        """Take in what others have stored. A call that holds the agent has done so already."""
        if not self._lock.holders:
            with self._loading():
                if not self._lock.holders:
                    self._load()

    def hold(self, call: Call) -> None:
        """Keep all others out until the outermost call ends, or the one of `run_alone`."""
        held = [keeper for each in call.lineage() for keeper in each.keepers]
        if self in held:
            return
        call.require_turn()
        if any(keeper._row.id == self._row.id for keeper in held):
            raise UsageError(
                f"One call uses two agent objects with keep={self._row.name!r}, and each would "
                "wait for the other. Make one object, and use it in both places."
            ).for_a_person()
        holder, waiting = self._alone or (call.outermost, self._tell_of_waiting)
        with call.deadline.paused():
            self._lock.take(holder)
            with self._loading():
                if self not in holder.keepers:
                    try:
                        self._lock_file(call, waiting)
                        self._load()
                        holder.keepers += (self,)
                    except BaseException:
                        self._file_lock.close()
                        raise

    def run_alone(self, work: Callable[[Call], Value], waiting: Callable[[float], None]) -> Value:
        """Do `work` in a call that holds the agent itself, and so stores it as soon as it ends.

        The agent object must have no other user.
        """
        call = Call(self._root)
        self._alone = call, waiting
        return call.run(work)

    def save(self, holder: Call) -> None:
        """Store the state as it will be once the holder has committed."""
        with self._loading():
            if (text := self._family.dump(holder.transaction)) != self._text:
                self._row.update(self._root.label, text)
                self._saved = self._revision + 1, text

    def release(self, has_succeeded: bool) -> None:
        """Let others in. If the call failed after saving, the next one loads what it saved."""
        if self._saved and has_succeeded:
            self._revision, self._text = self._saved
            self._adopt_members()
        self._saved = None
        self._file_lock.close()

    def watch(self) -> None:
        """The user has been given an object of the state, so it is saved at exit too."""
        _watched[self] = None
        for oldest in [*_watched][:-_MOST_WATCHED]:
            oldest._save_changes_in_place()

    def _save_changes_in_place(self) -> None:
        def save() -> None:
            with self._loading():
                has_changed = self._family.dump(Transaction(None)) != self._text
            if has_changed:
                Call(self._root).run(lambda _: None)

        if not self._lock.holders:  # A holder saves them itself.
            _watched.pop(self, None)
            try:
                contextvars.Context().run(save)
            except RecurgentError as error:
                notice(f"a change to the agent {self._row.name!r} was not kept: {error}")

    def _load(self) -> None:
        if self._row.revision() != self._revision and (stored := self._row.read()):
            # A child's `__init__` runs here, and must not become a part of the current call.
            with _reading(self._row.name):
                contextvars.Context().run(self._family.load, stored[1], self._text)
            self._revision, self._text = stored
            self._adopt_members()

    def _adopt_members(self) -> None:
        with mutex:
            former, self._members = self._members, {*self._family.members}
            for internals in former | self._members:
                internals.keeper = self if internals in self._members else None
                internals.repeats = {}

    def _lock_file(self, call: Call, waiting: Callable[[float], None]) -> None:
        """Lock one agent, and not the database, because a call may wait minutes for a model."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < WAIT_SECONDS:
            if self._file_lock.enter_context(attempted(self._row.lock_file, seconds=0.2)):
                return
            self._file_lock.close()
            call.check()
            waiting(waited)
        raise Busy(
            f"Another call has held the agent {self._row.name!r} for {WAIT_SECONDS} seconds."
        )

    def _tell_of_waiting(self, seconds: float) -> None:
        if seconds > _QUIET_SECONDS:
            notice_once(f"waiting for another call to the agent {self._row.name!r}", "info")


def as_kept(settings: Settings) -> tuple[str, Settings]:
    """The role, and the settings with the purpose and deliverable, of an agent that exists."""
    assert settings.keep
    if not (stored := Row(settings.keep, settings.project).read()):
        raise UsageError(f"No agent is kept as {settings.keep!r} here. Give a role to make one.")
    with _reading(settings.keep):
        role, terms = stored_terms(stored[1])
        unset = {name: term for name, term in terms.items() if getattr(settings, name) is None}
    return role, dataclasses.replace(settings, **unset)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"The agent that is kept as {name!r} cannot be loaded ({type(error).__name__}: "
            f"{error}). Either the `__init__` of a child has failed, or agents.db is damaged."
        ) from error


@atexit.register
def _save_watched() -> None:
    for keeper in [*_watched]:
        keeper._save_changes_in_place()
