"""Keeps the identity of mutable objects between the host and a worker, for one run.

Both ends give each list, dict, set, record, frame or array that has crossed the same number. It
crosses again as that number, and a change to it is made in place to its counterpart.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

from . import data
from .forms import Parts
from .objects import (
    ATOMS,
    DATA,
    MUTABLE,
    RECORD,
    all_contents,
    contents,
    differing,
    fill,
    have_the_very_same,
    holds_the_same,
    kind_of,
    lasting_contents,
    reuse,
    survey,
)
from .wire import Codec, Tree, WireError, tagged

# Looking at every object around each of a program's calls would take quadratic time. So once they
# hold more items than this, only the objects that the call is known to reach are looked at.
_FEW_ITEMS = 1000
_FEW_ROWS = 8


class ObjectTable(Codec):
    """One end's numbered objects. The host counts up from 0, and a worker down from -1."""

    _copies_rows = False

    def __init__(self, codec: Codec, is_host: bool) -> None:
        self.codec, self.classes = codec, codec.classes
        self.objects: dict[int, Any] = {}
        self.numbers: dict[int, int] = {}
        self._next, self._step = (0, 1) if is_host else (-1, -1)
        #: The contents of each object as the other end has them. None until `watch` is called.
        self._agreed: dict[int, list[Any]] | None = None
        #: The objects that the other end must be sent even if they do not change.
        self._outdated: set[int] = set()
        self._items = 0
        #: The objects that could not be changed, by `id`, each with the one that took its place.
        self.replaced: dict[int, tuple[Any, Any]] = {}
        #: Dicts whose agreed contents are still kept as copies, which is quicker for a table.
        self._rows: dict[int, dict[Any, Any]] = {}

    @property
    def is_large(self) -> bool:
        return self._items > _FEW_ITEMS

    def watch(self) -> None:
        """From now on, notice changes to the objects."""
        if self._agreed is None:
            self._agreed = {}
            self._agree(self.objects)

    def add_all(self, objects: Iterable[Any], first: int | None = None) -> int:
        """Number the objects of a plain tree, as the other end does. Gives the first number."""
        start, step = (self._next, self._step) if first is None else (first, 1)
        objects = [*objects]
        added = dict(zip(range(start, start + step * len(objects), step), objects, strict=True))
        if first is None:
            self._next += step * len(objects)
        self.objects |= added
        self.numbers.update(zip(map(id, objects), added, strict=True))
        self._agree(added)
        return start

    def _agree(self, objects: dict[int, Any]) -> None:
        if self._agreed is not None:
            if len(objects) > _FEW_ROWS:
                rows = {n: row.copy() for n, row in objects.items() if type(row) is dict}
                self._rows |= rows
                self._items += len(rows) + 2 * sum(map(len, rows.values()))
                objects = {number: objects[number] for number in objects.keys() - rows.keys()}
            held = all_contents(objects.values(), self._lasting_contents)
            self._agreed.update(zip(objects, held, strict=True))
            self._items += len(held) + sum(map(len, held))

    def _lasting_contents(self, value: Any) -> list[Any]:
        if type(value) is not list and kind_of(type(value)) == DATA:
            self._items += math.prod(value.shape)
        return lasting_contents(value)

    def _expand_rows(self) -> None:
        if self._rows and self._agreed is not None:
            self._agreed.update(zip(self._rows, all_contents(self._rows.values()), strict=True))
            self._rows = {}

    def _add(self, number: int, value: Any, held: list[Any] | None = None) -> None:
        self.objects[number], self.numbers[id(value)] = value, number
        self._rows.pop(number, None)
        if self._agreed is not None:
            held = self._lasting_contents(value) if held is None else held
            self._items += 1 + len(held) - len(self._agreed.get(number, ()))
            self._agreed[number] = held

    def as_it_crosses(self, value: Any, tree: Tree, on_difference: Any = None) -> Any:
        """The value with lists and dicts in place of its views, iterators and other mappings."""
        return reuse(value, self.codec.unpack(tree), on_difference)

    def changed(self, roots: list[Any] | None = None) -> dict[int, Any]:
        """The objects that have changed at this end, by `id`: all, or those under `roots`."""
        objects = self.objects
        if self._rows:
            rows = [*map(objects.__getitem__, self._rows)]
            if roots is not None or not have_the_very_same(rows, [*self._rows.values()]):
                self._expand_rows()
        agreed = self._agreed or {}
        found = {id(objects[number]): objects[number] for number in self._outdated}
        if roots is None or not self.is_large:
            watched = [*map(objects.__getitem__, agreed)]
            places = differing(all_contents(watched), [*agreed.values()])
            return found | {id(watched[place]): watched[place] for place in places}
        while roots:
            reached, roots = survey(roots).objects, []
            for key in reached.keys() & self.numbers.keys() - found.keys():
                held = agreed.get(self.numbers[key])
                if held is not None and not holds_the_same(held, contents(reached[key])):
                    found[key] = reached[key]
                    roots += held  # An item may have been edited before it was taken out.
        return found

    @contextlib.contextmanager
    def sending(
        self, changed: dict[int, Any], roots: list[Any] | None = None
    ) -> Iterator[list[Tree]]:
        """Gives the changes for `apply`. Unless the block succeeds, nothing counts as sent."""
        # The contents are noted before packing, so that another thread's change is not missed.
        first, sent = self._next, [*map(self._contents_to_send, changed.values())]
        try:
            ordered = [*changed.values()]
            if changed and self.classes.known:
                is_all = roots is None or not self.is_large
                ordered = self._innermost_first(changed, self.objects.values() if is_all else roots)
            yield [[self.numbers[id(value)], self._pack_change(value)] for value in ordered]
        except BaseException:
            for number in range(first, self._next, self._step):
                del self.numbers[id(self.objects.pop(number))]
                (self._agreed or {}).pop(number, None)
            self._next = first
            raise
        for (key, value), held in zip(changed.items(), sent, strict=True):
            self._outdated.discard(self.numbers[key])
            self._add(self.numbers[key], value, held)

    def _contents_to_send(self, value: Any) -> list[Any]:
        return [] if self._agreed is None else self._lasting_contents(value)

    def _innermost_first(self, changed: dict[int, Any], roots: Any) -> list[Any]:
        """Also has the records that hold a changed object, since their class may check it."""
        ordered: list[Any] = []
        visited: dict[int, bool] = {}

        def visit(value: Any) -> bool:
            if type(value) in ATOMS:
                return False
            if (key := id(value)) not in visited:
                visited[key] = False
                below = sum(map(visit, contents(value))) > 0
                visited[key] = below or key in changed
                is_holder = below and key in self.numbers and kind_of(type(value)) == RECORD
                if key in changed or is_holder:
                    ordered.append(value)
            return visited[key]

        for value in [*roots, *changed.values()]:
            visit(value)
        return ordered

    def _pack_change(self, value: Any) -> Tree:
        try:
            return Codec._pack(self, value)
        except RecursionError:
            raise WireError("it contains itself, or is nested too deeply") from None

    def apply(self, changes: list[Tree]) -> None:
        """Make the other end's changes here. Raises WireError."""
        if changes:
            self._expand_rows()
        for number, tree in changes:
            target = self.objects[number]
            is_watched = self._agreed is not None and number not in self._outdated
            if is_watched and not holds_the_same((self._agreed or {})[number], contents(target)):
                raise WireError(
                    f"a {type(target).__name__} was changed by a program and, at the same time, "
                    "by a method that it called"
                )
            self._add(number, self._change(number, target, tree))

    def _change(self, number: int, target: Any, tree: Tree) -> Any:
        source = self._unpack_change(target, tree)
        if kind_of(type(target)) != DATA:
            fill(target, source)
        elif (library := data.module_of(target)).can_overwrite(target, source):
            library.overwrite(target, source)
        elif self._step > 0:  # On the host, a read-only array is treated as a frozen record is.
            self.replaced[id(target)] = target, source
            del self.numbers[id(target)]
            return source
        else:
            raise WireError("an array's shape or dtype was changed while a program held it")
        return target

    def _unpack_change(self, target: Any, tree: Tree) -> Any:
        source = self.unpack(tree)
        if not isinstance(target, type(source)) or kind_of(type(source)) != kind_of(type(target)):
            raise WireError(f"a {type(target).__name__} cannot become a {type(source).__name__}")
        return source

    def _pack(self, value: Any) -> Tree:
        if type(value) in ATOMS or type(value) is Parts or kind_of(type(value)) < MUTABLE:
            return Codec._pack(self, value)
        if id(value) in self.numbers:
            return tagged("known", self.numbers[id(value)])
        held = self._contents_to_send(value)
        tree, number = Codec._pack(self, value), self._next
        self._next += self._step
        self._add(number, value, held)
        return {"$": "new", "v": tree, "number": number}

    def _unpack(self, tree: Tree) -> Any:
        tag = tree.get("$") if type(tree) is dict else None
        if tag == "known":
            return self.objects[tree["v"]]
        if tag != "new":
            return Codec._unpack(self, tree)
        value, number = Codec._unpack(self, tree["v"]), tree["number"]
        if number in self.objects or kind_of(type(value)) < MUTABLE:
            raise WireError("an object's number is taken")
        self._add(number, value)
        self._note_new(number, value)
        return value

    def _note_new(self, number: int, value: Any) -> None:
        """The other end has sent an object for the first time."""

    def pack_record(self, record: Any, pack: Any) -> Tree:
        return self.codec.pack_record(record, pack)

    def unpack_record(self, tree: Tree, unpack: Any) -> Any:
        return self.codec.unpack_record(tree, unpack)

    def pack_data(self, value: Any) -> Tree:
        return self.codec.pack_data(value)

    def pack_other(self, value: Any) -> Tree:
        return self.codec.pack_other(value)

    def unpack_agent(self, reference: Tree) -> Any:
        return self.codec.unpack_agent(reference)
