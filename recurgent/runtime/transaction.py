"""The changes to agents' state that a call has made and not yet committed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .call_locks import mutex

if TYPE_CHECKING:
    from .internals import AgentInternals

#: The value of a key that the state does not have, or that a call has deleted.
ABSENT: Any = object()


class Transaction:
    """Its writes pass to its parent when it commits, and reach the agents if it has no parent."""

    #: Whether the call has written a file, sent a request or run host code. No rollback undoes it.
    has_effects = False
    #: Whether the same state and arguments might give another result.
    is_impure = False
    _rollbacks = 0

    def __init__(self, parent: Transaction | None) -> None:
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
            state = self.before(internals) | self.writes.get(internals, {})
        return {key: value for key, value in state.items() if value is not ABSENT}

    def before(self, internals: AgentInternals) -> dict[str, Any]:
        """The agent's state without this transaction's own writes."""
        return self._parent.snapshot(internals) if self._parent else internals.state

    def roll_back(self) -> None:
        """Forget the writes, and orphan whatever the attempt left running."""
        with mutex:
            self.writes, self.is_impure = {}, False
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
