"""Draws the items of a `map` ahead of their calls, so that each still gets what a loop gives."""

from __future__ import annotations

import csv
import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator, MappingView
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import UsageError
from ..runtime.transaction import answer_drawn_items
from ..sandbox.shared.objects import ATOMS, copy_of, reuse
from ..sandbox.shared.sizes import BATCH_BYTES, pieces, size_of

# Drawing from these runs none of the caller's code.
_COLLECTIONS = (list, tuple, range, str, bytes, set, frozenset, dict, deque)
# These iterators never look at an item again, so a program's changes to it can wait.
_OBLIVIOUS: tuple[type, ...] = (
    csv.DictReader,
    type(csv.reader([])),
    type(iter([])),
    type(iter(())),
)


class Unshared:
    """An iterable whose items nothing changes between their drawing and their calls."""


@dataclass
class Drawn:
    """Items that await their calls."""

    items: list[Any]
    #: Each item as it was when it was drawn, if the iterable may change it afterwards.
    copies: list[Any] | None = None
    #: Whether `as_they_were` has had to give a copy.
    has_moved_on: bool = False

    def as_they_were(self) -> list[Any]:
        """The items themselves, but a copy in place of each part that has changed since."""
        if self.copies is None:
            return self.items
        return [reuse(*pair, self._use_copy) for pair in zip(self.items, self.copies, strict=True)]

    def _use_copy(self, _item: Any, earlier: Any) -> Any:
        self.has_moved_on = True
        return earlier

    def first(self) -> Drawn:
        return Drawn(self.items[:1], self.copies and self.copies[:1])

    def after(self, count: int) -> Drawn:
        return Drawn(self.items[count:], self.copies and self.copies[count:])


class Consumer(Protocol):
    """Answers the items that `draw` hands to it."""

    changes_items: bool

    @property
    def may_change_items(self) -> bool:
        """Whether a mutable item must be answered before the next is drawn, to find that out."""

    def look_at(self, items: Iterable[Any]) -> None:
        """Note all the items at the start, or each batch if they can be drawn only once."""

    def room(self) -> int:
        """How many items it would like next."""

    def take(self, drawn: Drawn) -> None: ...

    def finish(self) -> None:
        """Answer every item that was taken."""


def draw(items: Iterable[Any], consumer: Consumer) -> Exception | None:
    """Have every item answered. Gives the iterable's own exception, if one ended it."""
    error = None
    if is_collection := _is_collection(items):
        consumer.look_at(items)
    if type(items) is list:
        # A program may add to a list in the state while it is worked through, as in a loop.
        start = 0
        while batch := items[start : start + consumer.room()]:
            for piece in pieces(batch):
                consumer.take(Drawn(piece))
            start += len(batch)
    elif is_collection:
        rest = iter(items)
        while batch := [*itertools.islice(rest, consumer.room())]:
            for piece in pieces(batch):
                consumer.take(Drawn(piece))
    else:
        error = _LazyItems(iter(items), consumer).run()
    consumer.finish()
    return error


def listed(items: Any, function: str, limit: int, advice: str) -> list[Any]:
    """All the items, each as it was when it was drawn. `advice` ends the error for too many."""
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise UsageError(f"{function}() takes an iterable of items, not {type(items).__name__}.")
    first: Iterable[Any] = itertools.islice(items, limit + 1)
    if not _is_collection(items):  # A generator may yield one object again and again.
        first = (it if type(it) in ATOMS else _as_it_is_now(it) for it in first)
    if len(found := [*first]) > limit:
        raise UsageError(f"{function}() takes up to {limit:,} items. {advice}")
    return found


def _is_collection(items: Iterable[Any]) -> bool:
    return type(items) in _COLLECTIONS or isinstance(items, Unshared)


class _Abandoned(BaseException):
    """Ends an iterable's code when an earlier item has failed. No `except Exception` stops it."""


class _LazyItems:
    """An iterator that may reuse its items, use an agent between them, or raise."""

    def __init__(self, items: Iterator[Any], consumer: Consumer) -> None:
        self._items, self._consumer, self._thread = items, consumer, threading.get_ident()
        self._drawn: list[Any] = []
        #: The copies of the mutable items among them, by index.
        self._copies: dict[int, Any] = {}
        self._failure: Exception | None = None
        is_oblivious = type(items) in _OBLIVIOUS
        self._has_tried_mutable = is_oblivious or not consumer.may_change_items

    def run(self) -> Exception | None:
        has_more, error = True, None
        while has_more:
            token = answer_drawn_items.set(self._catch_up)
            try:
                has_more = self._draw_some()
            except (Exception, _Abandoned) as raised:
                has_more, error = False, raised if isinstance(raised, Exception) else None
            finally:
                answer_drawn_items.reset(token)
            if self._failure:
                raise self._failure
            self._hand_over()
        return error

    def _draw_some(self) -> bool:
        room, size = self._consumer.room(), 0
        for item in self._items:
            self._drawn.append(item)
            if type(item) is str:
                size += len(item)
            elif type(item) not in ATOMS:
                size += size_of([item])
                # The iterable must see a program's changes to an item before it goes on, and the
                # first mutable item shows whether there are any.
                if self._consumer.changes_items or not self._has_tried_mutable:
                    self._has_tried_mutable = True
                    self._catch_up()
                    return True
                self._copies[len(self._drawn) - 1] = _as_it_is_now(item)
            if len(self._drawn) >= room or size > BATCH_BYTES:
                return True
        return False

    def _hand_over(self) -> None:
        items, copies, self._drawn, self._copies = self._drawn, self._copies, [], {}
        if items:
            earlier = [*itertools.starmap(copies.get, enumerate(items))] if copies else None
            self._consumer.look_at(earlier or items)
            self._consumer.take(Drawn(items, earlier))

    def _catch_up(self) -> None:
        if threading.get_ident() != self._thread:
            return
        if self._failure:
            raise _Abandoned
        token = answer_drawn_items.set(None)
        try:
            self._hand_over()
            self._consumer.finish()
        except Exception as error:
            self._failure = error
            raise _Abandoned from None
        finally:
            answer_drawn_items.reset(token)


def _as_it_is_now(item: Any) -> Any:
    """A copy that later changes do not reach. A view of a dict becomes a list."""

    def unviewed(value: Any) -> Any:
        return [*value] if isinstance(value, MappingView) else value  # type: ignore[misc]

    try:
        return copy_of(item, {}, convert=unviewed)
    except RecursionError:
        raise UsageError("An item is nested too deeply to be passed.") from None
