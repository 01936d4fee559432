"""Chooses a few items that cover the shapes of many."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from ....programs.shapes import Shape, Survey, shapes_in
from ....signatures.previews import preview

# A shape with a sign that no sample has yet is worth as much as this share of the items.
_WORTH_OF_A_NEW_SIGN = 0.02
_CANDIDATES = 600
_FIRST_ITEMS_TRIED = 200


class Sample(NamedTuple):
    """An item that was chosen to be shown."""

    position: int
    item: Any
    #: By column, how many items share a shape that it is the first to show and not all have.
    counts: dict[Hashable, int]

    @property
    def remark(self) -> str:
        return f"  # {min(self.counts.values()):,} like this" if self.counts else ""


def choose(survey: Survey, items: Iterable[Any], count: int) -> list[Sample]:
    """The first item, then those that add most shapes, then others that differ. All in order."""
    first = dict(enumerate(itertools.islice(items, _FIRST_ITEMS_TRIED)))
    groups = [group for column in survey.columns.values() for group in column.values()]
    groups.sort(key=lambda group: -group.count)
    if len(groups) > _CANDIDATES:
        del groups[_CANDIDATES // 2 : -_CANDIDATES // 2]
    candidates = dict(pair for group in groups for pair in [*group.items.items()][:1])
    shapes = {at: {*shapes_in(item).items()} for at, item in candidates.items()}
    chosen = dict([*first.items()][: min(count, 1)])
    covered = {pair for item in chosen.values() for pair in shapes_in(item).items()}
    while len(chosen) < count and shapes:
        signs = {(column, sign) for column, shape in covered for sign in shape}
        worth = {at: _worth(survey, found - covered, signs) for at, found in shapes.items()}
        if not worth[best := max(worth, key=worth.__getitem__)]:
            break
        chosen[best] = candidates[best]
        covered |= shapes.pop(best)
    variants = itertools.zip_longest(*(group.items.items() for group in groups[:count]))
    shown = {*map(preview, chosen.values())}
    for at, item in [*filter(None, itertools.chain.from_iterable(variants)), *first.items()]:
        if len(chosen) < count and (text := preview(item)) not in shown:
            chosen[at] = item
            shown.add(text)
    return [*_counted(survey, chosen)]


def _worth(survey: Survey, new: set[tuple[Hashable, Shape]], signs: set[Any]) -> float:
    worth = 0.0
    for column, shape in new:
        worth += survey.count(column, shape) / survey.total
        worth += _WORTH_OF_A_NEW_SIGN * any((column, sign) not in signs for sign in shape or " ")
    return worth


def _counted(survey: Survey, chosen: dict[int, Any]) -> Iterator[Sample]:
    seen: set[tuple[Hashable, Shape]] = set()
    for at, item in sorted(chosen.items()):
        new = {*shapes_in(item).items()} - seen
        counts = {column: survey.count(column, shape) for column, shape in new}
        yield Sample(at, item, {column: n for column, n in counts.items() if 0 < n < survey.total})
        seen |= new
