"""The host's objects that a running program holds. Its changes are made to them in place."""

from __future__ import annotations

from typing import Any

from ...sandbox.shared import record_types
from ...sandbox.shared.object_table import ObjectTable
from ...sandbox.shared.objects import (
    ATOMS,
    RECORD,
    contents,
    fill,
    holds_the_same,
    is_same,
    kind_of,
    substitute,
    survey,
)
from ...sandbox.shared.wire import Tree, WireError, reason
from ..call import Call
from . import journal, originals


class HostTable(ObjectTable):
    """The host's end of one run's numbered objects. Each change goes into the call's journal."""

    def __init__(self, call: Call) -> None:
        super().__init__(call.internals.codec, is_host=True)
        self._call = call
        #: The objects that the program has changed, by `id`.
        self.edited: dict[int, Any] = {}
        #: Those of them that its latest message changed.
        self._latest: dict[int, Any] = {}
        #: The frozen records that it has changed, by `id`, each with the one that took its place.
        self.replaced: dict[int, tuple[Any, Any]] = {}
        #: Whether it was sent one object in two places, which no stored example can express.
        self.has_aliases = False

    def send(self, value: Any) -> list[Any]:
        """A value in the form that `WorkerCodec.receive` takes. Raises WireError."""
        tree = self.codec.pack(value)
        found = survey([value])
        if found.has_converted:
            value = self.as_it_crosses(value, tree)
            found = survey([value])
        if found.is_plain and self.numbers.keys().isdisjoint(found.objects):
            return [tree, self.add_all(found.objects.values())]
        self.has_aliases = True
        with self.sending(self.changed([value]), [value]) as changes:
            return [self.pack(value), None, changes]

    def apply(self, changes: list[Tree]) -> None:
        if not changes:
            return
        self._call.check()
        self._latest = {}
        replaced_before = len(self.replaced)
        self.keep(*(self.objects[number] for number, _ in changes))
        super().apply(changes)
        self.edited |= self._latest
        if len(self.replaced) > replaced_before:
            memo = {key: new for key, (_, new) in self.replaced.items()}
            for holder in [*self.objects.values()]:
                substitute(holder, memo, self.keep, ())
        if not survey(self._latest.values()).is_plain:
            self.codec.pack([*self._latest.values()])  # This raises if one now contains itself.

    def keep(self, *objects: Any) -> None:
        journal.keep(self._call, objects)

    def _change(self, number: int, target: Any, tree: Tree) -> Any:
        self._latest[id(target)] = target
        if kind_of(type(target)) != RECORD:
            return super()._change(number, target, tree)
        try:
            return self._change_record(number, target, tree)
        except WireError:
            raise
        except Exception as error:
            raise WireError(f"it cannot be rebuilt: {reason(error)}") from error

    def _change_record(self, number: int, target: Any, tree: Tree) -> Any:
        _, values, extra = self.classes.unpack_fields(tree["v"], self.unpack)
        values |= extra
        changed = [name for name, value in values.items() if self._differs(target, name, value)]
        new = originals.updated(target, values, changed, self._call.transaction.journal)
        self._note_new(number, target)
        if not originals.is_frozen(type(target), changed):
            fill(target, new)
        elif not holds_the_same(contents(target), contents(new)):
            self.replaced[id(target)] = target, new
            del self.numbers[id(target)]
            return new
        return target

    def _differs(self, record: Any, name: str, value: Any) -> bool:
        if not is_same(getattr(record, name, ...), value):
            return True
        return type(value) not in ATOMS and not self._latest.keys().isdisjoint(
            survey([value]).objects
        )

    def _note_new(self, number: int, value: Any) -> None:
        # The class may have computed or converted fields, which the program should see too.
        kind = type(value)
        if kind_of(kind) == RECORD and (
            record_types.is_model(kind) or originals.runs_own_code(kind)
        ):
            self._outdated.add(number)
