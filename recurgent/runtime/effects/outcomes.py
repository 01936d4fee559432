"""How host code ended, in a form that can be given to a later attempt without running it.

Besides its result, host code may have changed its arguments or the agent's state. A rollback undoes
that, so it is done again, to the objects that take the same places in the later attempt.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...sandbox.shared.objects import (
    contents,
    copy_of,
    fill,
    holds_the_same,
    reuse,
    shallow_copy,
    survey,
)
from ...sandbox.shared.sizes import size_of
from ..values import journal

if TYPE_CHECKING:
    from ..call import Call
    from ..internals import AgentInternals


class Inputs:
    """The arguments of host code, and the entries of the state that it uses, as it found them."""

    #: Whether any step within the code has had an effect.
    has_acted = False

    def __init__(self, call: Call, arguments: list[Any]) -> None:
        self.call, self.arguments = call, arguments
        self.entries: dict[tuple[AgentInternals, str], Any] = {}
        #: Each of their mutable objects, by `id`, with a shallow copy of it.
        self.earlier: dict[int, tuple[Any, Any]] = {}
        self._copy(arguments)

    def note(self, internals: AgentInternals, key: str, value: Any) -> None:
        """The code is about to read or to replace this entry."""
        if (internals, key) not in self.entries:
            self.entries[internals, key] = value
            self._copy([value])

    def _copy(self, values: Iterable[Any]) -> None:
        for at, value in survey(values).objects.items():
            if at not in self.earlier:
                self.earlier[at] = value, shallow_copy(value)


class Outcome:
    """A result or an exception, with the changes that came with it."""

    def __init__(self, inputs: Inputs, value: Any, error: Exception | None) -> None:
        call, earlier, self._error = inputs.call, inputs.earlier, error
        own = {key: it for (agent, key), it in inputs.entries.items() if agent is call.internals}
        assigned = {
            place: now
            for place, was in inputs.entries.items()
            if (now := call.transaction.peek(*place)) is not was
        }
        changed = {
            at: shallow_copy(now)
            for at, (now, was) in earlier.items()
            if not holds_the_same(contents(now), contents(was))
        }
        self._objects = survey([inputs.arguments, own], earlier).objects
        #: A later attempt may have other children, so changes to other agents cannot be redone.
        self.is_whole = changed.keys() <= self._objects.keys() and all(
            agent is call.internals for agent, _ in assigned
        )
        made = [value, {key: now for (_, key), now in assigned.items()}, changed]
        self._made = copy_of(made, {}, but=self._objects)
        is_tied = changed or not self._objects.keys().isdisjoint(survey(made).objects)
        # Equal arguments may still differ in order, which matters only if their objects are used.
        self._found = copy_of([inputs.arguments if is_tied else None, own], {}, earlier)
        self._objects = self._objects if is_tied else {}
        self.size = size_of([self._made, self._found])

    def restore(self, call: Call, arguments: list[Any]) -> bool:
        """Make its changes in this attempt, unless the code would now find something else."""
        own = {key: journal.read(call, call.internals, key) for key in self._found[1]}
        found = [arguments if self._objects else None, own]
        objects = [*survey(found).objects.values()] if self._objects else []
        if reuse(found, self._found) is not found or len(objects) != len(self._objects):
            return False
        places = dict(zip(self._objects, objects, strict=True))
        self._value, assigned, changed = copy_of(self._made, dict(places))
        journal.keep(call, objects)
        for at, now in changed.items():
            fill(places[at], now)
        if assigned:
            call.write(call.internals, assigned)
        journal.keep(call, survey([found, assigned]).objects.values())
        return True

    def result(self) -> Any:
        """What the code gave, once `restore` has put it in this attempt's terms."""
        if self._error:
            raise self._error
        return self._value
