"""What becomes of a program's changes to its arguments.

They are made in place while it runs. Where the method returns None they stay. Otherwise the
arguments are put back as they were, and the result and the state get the changed copies.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence, ValuesView
from typing import Any, NamedTuple

from ...errors import ExecutionError, UsageError
from ...programs.program import Slot
from ...sandbox.shared.objects import (
    ATOMS,
    DATA,
    contents,
    copy_of,
    fill,
    holds_the_same,
    kind_of,
    reuse,
    set_contents,
    shallow_copy,
    substitute,
    survey,
)
from ...sandbox.shared.wire import Tree
from ..attempts import RepairableError
from ..bound_call import BoundCall
from .host_table import HostTable


class Items(NamedTuple):
    """The items of a batch, each of which in turn is the first argument."""

    given: Sequence[Any]
    #: As the parameter's annotation converted them.
    checked: Sequence[Any]
    trees: list[Tree]
    #: As in `Job`.
    goes_on: bool = False

    def first(self, count: int) -> Items:
        return Items(self.given[:count], self.checked[:count], self.trees[:count])


class Arguments:
    """The arguments and items of one run, as the objects that the program will share."""

    def __init__(self, bound: BoundCall, items: Items | None, table: HostTable) -> None:
        self._bound, self._table, self._transaction = bound, table, bound.call.transaction
        self._slots: list[Slot] = [*range(len(bound.args)), *bound.kwargs]
        self._is_batch = items is not None
        values, given = [*bound.args, *bound.kwargs.values()], self._as_given()
        trees = [*bound.packed[0], *bound.packed[1].values()]
        if items:
            values[0] = given[0] = None
            values, given = [*values, *items.checked], [*given, *items.given]
            trees += items.trees
        #: The caller's objects, by the `id` of the converted copies that the program gets instead.
        self._converted: dict[int, tuple[Any, Any]] = {}
        if bound.contract.declared:
            values = [reuse(*pair, self._note_copy) for pair in zip(given, values, strict=True)]
        found = survey(values)
        if found.has_converted:
            values = [
                table.as_it_crosses(own, tree, self._note_copy)
                if survey([value]).has_converted
                else value
                for own, value, tree in zip(given, values, trees, strict=True)
            ]
            found = survey(values)
        self._given, self._values = given, values
        #: For `Job.numbered`.
        self.numbered: list[Tree] | None = None
        if found.is_plain:
            table.add_all(found.objects.values())
        else:
            self.numbered, table.has_aliases = [*map(table.pack, values)], True

    def _as_given(self) -> list[Any]:
        """The caller's own objects, of which the check of a declared method makes copies."""
        bound, given = self._bound, self._bound.given
        if not bound.contract.declared:
            return [*bound.args, *bound.kwargs.values()]
        signature = bound.contract.declared.signature
        placed = signature.bind(*given[0], **given[1])
        placed.apply_defaults()
        # A default that a program changed would otherwise stay changed for every agent.
        defaults = {id(parameter.default) for parameter in signature.parameters.values()}
        values = [*placed.args, *placed.kwargs.values()]
        return [copy_of(value, {}) if id(value) in defaults else value for value in values]

    def _note_copy(self, original: Any, made: Any) -> Any:
        self._converted[id(made)] = made, original
        return made

    def may_have_changed(self) -> bool:
        journal = self._transaction.journal
        return not journal.keys().isdisjoint(survey(self._values, journal).objects)

    def settle(self, results: list[Any]) -> None:
        """Keep or drop the changes. `results`, one for each call that ended, are kept in step."""
        transaction, journal = self._transaction, self._transaction.journal
        changed = {
            key
            for key, (value, was) in journal.items()
            if not holds_the_same(contents(value), contents(was))
        }
        if not (changed or self._table.replaced):
            return
        in_state = survey(transaction.overwritten(), journal).objects.keys()
        dropped, kept, spare = set[int](), set[int](), set[int]()
        for slot, given, value, result in self._calls(results):
            objects = survey([value], journal).objects
            edited = objects.keys() & changed
            # The state's own changes always count, also where an argument is a part of it.
            to_drop = set() if result is None else edited - in_state
            if self._is_batch and (edited & dropped or to_drop & kept):
                raise UsageError("Several items hold one object, which the program changes.")
            if result is None and self._table.replaced:
                self._refuse_frozen(slot, value)
            if edited - to_drop:
                kept |= edited
                self._write_back(slot, given, [objects[key] for key in edited - to_drop])
                if not (self._is_batch and transaction.argument_changes):
                    packed = self._table.codec.pack(value)
                    transaction.argument_changes = {**transaction.argument_changes, slot: packed}
            if result is not None and (to_drop or self._is_batch):
                dropped |= to_drop
                spare |= objects.keys() - in_state if to_drop else set()
            if to_drop and slot not in transaction.dropped_changes:
                returned = survey([result]).objects
                # Most operations on a frame give a new one, so any frame may be the changed one.
                has_data = any(kind_of(type(each)) == DATA for each in returned.values())
                is_returned = result is value or all(
                    has_data and kind_of(type(objects[key])) == DATA
                    for key in to_drop - returned.keys()
                )
                if not (is_returned or reuse(value, result) is value):
                    transaction.dropped_changes = [*transaction.dropped_changes, slot]
        if dropped:
            self._drop(dropped, spare, changed - spare, results)

    def _calls(self, results: list[Any]) -> Iterator[tuple[Slot, Any, Any, Any]]:
        """Each argument that may have changed: its slot, as given, as sent, and the result."""
        pairs = [*zip(self._given, self._values, strict=True)]
        if self._is_batch:
            places = zip(pairs[len(self._slots) :], results, strict=False)
            calls: Any = ((0, *pair, result) for pair, result in places)
        else:
            calls = ((s, *pair, results[0]) for s, pair in zip(self._slots, pairs, strict=True))
        return (call for call in calls if type(call[2]) not in ATOMS)

    def _write_back(self, slot: Slot, given: Any, edited: list[Any]) -> None:
        """The caller's own objects are changed already. This sees to the converted copies."""
        if not self._converted:
            return
        parts = [*given] if isinstance(given, ValuesView) else [given]
        own = survey(parts, self._transaction.journal).objects
        for value in edited:
            if id(value) in own:
                continue
            _, original = self._converted.get(id(value), (None, None))
            is_dict = type(value) is dict and isinstance(original, dict)  # Such as a Counter.
            if type(original) is not type(value) and not is_dict:
                title, name = self._bound.call.title, self._bound.name(slot)
                raise UsageError(
                    f"{title} changes its argument `{name}` in place, "
                    f"but a part of that had to be converted to a {type(value).__name__} first, so "
                    f"the change cannot reach it. Pass a {type(value).__name__} there."
                )
            self._table.keep(original)
            fill(original, value)
            parts = [self._converted.get(id(part), (None, part))[1] for part in contents(value)]
            set_contents(original, parts)

    def _refuse_frozen(self, slot: Slot, value: Any) -> None:
        memo = {key: new for key, (_, new) in self._table.replaced.items()}
        if substitute(value, memo, self._table.keep, ()) is not value:
            message = (
                f"The argument `{self._bound.name(slot)}` is frozen, so it cannot change in place."
            )
            raise RepairableError(ExecutionError(message))

    def _drop(
        self, dropped: set[int], spare: set[int], holders: Collection[int], results: list[Any]
    ) -> None:
        journal = self._transaction.journal
        memo = {key: shallow_copy(journal[key][0]) for key in dropped}

        def with_copies(value: Any) -> Any:
            return substitute(value, memo, self._table.keep, spare)

        for key in dropped:
            if not ATOMS.issuperset(map(type, parts := contents(memo[key]))):
                set_contents(memo[key], [*map(with_copies, parts)])
        results[:] = [*map(with_copies, results)]
        for key in holders:
            with_copies(journal[key][0])
        for internals, values in [*self._transaction.writes.items()]:
            self._bound.call.write(internals, {key: with_copies(v) for key, v in values.items()})
        for key in dropped:
            fill(*journal[key])


def is_one_flat(trees: list[Tree]) -> bool:
    """Whether all are atoms but for one list or plain dict, which holds only atoms."""
    compound, *others = [tree for tree in trees if type(tree) not in ATOMS]
    if others or (type(compound) is dict and "$" in compound):
        return False
    return ATOMS.issuperset(map(type, compound if type(compound) is list else compound.values()))
