"""The changes that a call has made and not yet committed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ..sandbox.shared.objects import contents, copy_of, fill, holds_the_same, shallow_copy
from .call_locks import mutex

if TYPE_CHECKING:
    from ..sandbox.shared.wire import Tree
    from .internals import AgentInternals

#: The value of a key that the state does not have, or that a call has deleted.
ABSENT: Any = object()

#: Set while `recurgent.map` draws items ahead. It answers them, which must come before any other
#: use of an agent by the code that yields them.
answer_drawn_items: ContextVar[Callable[[], None] | None] = ContextVar(
    "recurgent_drawn_items", default=None
)


class Transaction:
    """One call's changes. A commit passes them to its parent, or to the agents if it has none."""

    #: Whether the call has written a file, sent a request or run host code. No rollback undoes it.
    has_effects = False
    #: Whether the same state and arguments might give another result.
    is_impure = False
    #: The slots of the arguments whose changes were neither written back nor returned.
    dropped_changes: list[int | str] = []  # noqa: RUF012
    #: The arguments that were written back, as they are afterwards, by slot.
    argument_changes: Mapping[int | str, Tree] = {}
    #: What a program answered, for `recent_calls`: an entry or a batch.
    answered: Sequence[Any] = ()
    #: In an example run, the copies of the state's objects, by the `id` of their originals.
    copies: dict[int, Any] | None = None

    #: Whether the four attributes below are this transaction's own. Most calls need none.
    is_journalled = False
    #: The objects that may have changed in place, by `id`, each with a copy from before.
    journal: dict[int, tuple[Any, Any]] = {}  # noqa: RUF012
    #: Changes to large objects from before they were in the journal, each with what reverses it.
    steps: list[tuple[Any, Callable[[Any], object]]] = []  # noqa: RUF012
    #: The state's values whose every part is in the journal, by `id`.
    kept_whole: dict[int, Any]
    undo_actions: list[Callable[[], None]]
    _rollbacks = 0

    def __init__(self, parent: Transaction | None) -> None:
        if answer := answer_drawn_items.get():
            answer()
        self._parent = parent
        self._parent_rollbacks = parent._rollbacks if parent else 0
        self.writes: dict[AgentInternals, dict[str, Any]] = {}

    @property
    def is_orphaned(self) -> bool:
        """Whether the attempt that started it has been rolled back."""
        return self._parent is not None and self._parent._rollbacks != self._parent_rollbacks

    def peek(self, internals: AgentInternals, key: str) -> Any:
        """The value as the call sees it, or ABSENT. Unlike `Call.read`, this takes no lock."""
        each: Transaction | None = self
        while each:
            if each.writes and key in each.writes.get(internals, ()):
                return each.writes[internals][key]
            each = each._parent
        return internals.state.get(key, ABSENT)

    def snapshot(self, internals: AgentInternals) -> dict[str, Any]:
        """The agent's whole state as the call sees it."""
        with mutex:
            state = self._inherited(internals) | self.writes.get(internals, {})
        return {key: value for key, value in state.items() if value is not ABSENT}

    def before(self, internals: AgentInternals) -> dict[str, Any]:
        """The agent's state without this transaction's own writes and changes in place."""
        self.complete_journal()
        state, memo = self._inherited(internals), dict[int, Any]()
        if not self.journal:
            return state
        written = state.keys() & self.writes.get(internals, {}).keys()
        return state | {key: copy_of(state[key], memo, self.journal) for key in written}

    def _inherited(self, internals: AgentInternals) -> dict[str, Any]:
        return self._parent.snapshot(internals) if self._parent else internals.state

    def overwritten(self) -> list[Any]:
        """The values that its written keys had when it began."""
        parent = self._parent
        return [
            parent.peek(internals, key) if parent else internals.state.get(key)
            for internals, changes in self.writes.items()
            for key in changes
        ]

    def open_journal(self) -> None:
        self.journal, self.steps, self.kept_whole, self.undo_actions = {}, [], {}, []
        self.is_journalled = True

    def complete_journal(self) -> None:
        """Give the journal a copy of each object in `steps`, as it was before them."""
        if not self.steps:
            return
        with mutex:
            entries: dict[int, tuple[Any, Any]] = {}
            for value, undo in reversed(self.steps):
                if (key := id(value)) not in entries:
                    entries[key] = value, shallow_copy(self.journal.get(key, [value])[-1])
                undo(entries[key][1])
            self.journal.update(entries)
            self.steps = []

    def undo(self) -> None:
        """Undo the changes in place. The caller holds `mutex`, and may do it again after Ctrl-C."""
        if not (self.is_journalled and (self.journal or self.steps or self.undo_actions)):
            return
        each: Transaction | None = self
        while each and not each.is_orphaned:
            each = each._parent
        # An orphan's ancestor has put everything back already, to how it was still earlier.
        if each is None:
            for value, was in self.journal.values():
                if not holds_the_same(contents(value), contents(was)):
                    fill(value, was)
            for value, undo in reversed(self.steps):
                undo(value)
            for action in reversed(self.undo_actions):
                action()
        self._rollbacks += 1
        self.open_journal()

    def roll_back(self) -> None:
        """Forget the writes, undo the changes, and orphan whatever the attempt left running."""
        with mutex:
            self.undo()
            self.writes, self.is_impure, self.copies = {}, False, None
            self.dropped_changes, self.argument_changes, self.answered = [], {}, ()
            self._rollbacks += 1

    def commit(self) -> None:
        """The caller holds `mutex`. If Ctrl-C cuts this short, it can be done again."""
        for internals, changes in self.writes.items():
            if self._parent:
                self._parent.writes.setdefault(internals, {}).update(changes)
                continue
            for key, value in changes.items():
                if value is ABSENT:
                    internals.state.pop(key, None)
                else:
                    internals.state[key] = value
        self.writes = {}
        if self.is_journalled:
            self.open_journal()  # Its ancestors have entries of their own.
