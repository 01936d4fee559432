"""The shapes of text that a program has been shown, and those that a `map` brings anew."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Hashable, Iterable
from typing import Any

from ...programs import kinds
from ...programs.method_store import StoredProgram
from ...programs.program import short_digest
from ...programs.records import Example
from ...programs.shapes import FREE, WHOLE, Survey, cells_of, common_among, shape_of
from ...sandbox.shared.wire import WireError
from ...storage.secret_names import level
from .. import masking
from ..bound_call import BoundCall

#: A column that has had so many shapes is as good as free text, and causes no further request.
_MOST_SHAPES = 24


class Data:
    """The items of a `map`, or of one batch if they can be drawn only once."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = items

    @functools.cached_property
    def texts(self) -> Survey:
        """Every `map` needs this survey, which spends no time on columns without text."""
        return Survey(self.items, texts_only=True)

    @functools.cached_property
    def survey(self) -> Survey:
        return Survey(self.items)

    @functools.cached_property
    def usual_item(self) -> Any:
        """An item of the commonest shape but None. A row's is that of its first column of text."""
        columns = [groups for groups in self.texts.columns.values() if groups]
        groups = (columns or [self.survey.columns[WHOLE]])[0].values()
        firsts = [(next(iter(it.items.values())), it.count) for it in groups if it.items]
        return max(firsts, key=lambda first: (first[0] is not None, first[1]))[0]


def confirmed(bound: BoundCall, examples: Iterable[Example] = ()) -> dict[str, list[str]]:
    """Digests of the shapes in this call's first argument, in its examples' and in its `map`."""
    if _is_secret(bound):
        return {}
    firsts = [*bound.args, *bound.kwargs.values()][:1] + first_arguments(bound, examples)
    # A list that is passed alone is seldom a row.
    surveys = [Survey([first], texts_only=True) for first in firsts if type(first) is not list]
    surveys += [bound.call.data.texts] if bound.call.data else []
    return kinds.merged(*(_digests(survey, bound.internals.settings.samples) for survey in surveys))


class Unseen:
    """The shapes among the items that a program was neither written nor kept for."""

    def __init__(self, bound: BoundCall, stored: StoredProgram, data: Data) -> None:
        self._data, survey = data, data.texts
        known = kinds.merged(
            getattr(stored.entry.current.confirmed, "shapes", {}),
            *(_digests(Survey([first]), 1) for first in taught_arguments(bound)),
        )
        named = [c for c in survey.columns if isinstance(c, str) and c in stored.program.code]
        #: How often each occurs, by column.
        self.counts: dict[Hashable, dict[str, int]] = {}
        self.are_common = False
        for column in () if _is_secret(bound) else [WHOLE, *named] if named else survey.columns:
            seen, counts = known.get(_place(column), []), survey.text_shapes(column)
            is_used = seen or column is WHOLE or column in named
            is_free = short_digest(FREE) in seen or len(seen) >= _MOST_SHAPES or [*counts] == [FREE]
            if is_used and not (is_free or level(str(column))):
                new = {shape: n for shape, n in counts.items() if short_digest(shape) not in seen}
                self.counts |= {column: new} if new else {}
                self.are_common |= not common_among(counts).isdisjoint(new.keys() - {FREE})

    def are_in(self, item: Any) -> bool:
        cells = {WHOLE: item, **cells_of(item)}
        return any(shape_of(cells.get(column)) in new for column, new in self.counts.items())

    def rows(self) -> int:
        """How many items have one."""
        if len(self.counts) > 1:
            return sum(map(self.are_in, self._data.items))
        return sum(count for new in self.counts.values() for count in new.values())


def _digests(survey: Survey, shown: int) -> dict[str, Iterable[str]]:
    """The common shapes of each column, and the rare ones too if there are samples enough."""
    found: dict[str, Iterable[str]] = {}
    for column in survey.columns:
        if (counts := survey.text_shapes(column)) and not level(str(column)):
            shapes = counts.keys() if len(counts) <= shown else common_among(counts)
            # A stray remark among amounts does not make their program one for free text.
            found[_place(column)] = map(short_digest, shapes - {FREE} or shapes)
    return found


def first_arguments(bound: BoundCall, examples: Iterable[Example]) -> list[Any]:
    found = []
    for example in examples:
        with contextlib.suppress(WireError):
            found += bound.internals.codec.unpack_outside_call([*example.places.values()][:1])
    return found


def taught_arguments(bound: BoundCall) -> list[Any]:
    return first_arguments(bound, (it.example for it in bound.method_store.taught if it.example))


def _is_secret(bound: BoundCall) -> bool:
    """Whether the first argument is named as a secret, of which even the shape says too much."""
    return any(map(level, masking.argument_names(bound.call, 1)))


def _place(column: Hashable) -> str:
    """A column's name can be data, so a digest stands for it."""
    return "item" if column is WHOLE else f"{kinds.COLUMN}{short_digest(str(column))}"
