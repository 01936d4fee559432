"""The shapes of texts, and how often each occurs among many items.

A shape keeps a text's punctuation and drops its letters and digits: `12.50` and `1200.5` are both
`9.9`, while `(12.50)` is `(9.9)`. The cells of rows are counted by column.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
import string
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ..sandbox.shared.objects import ATOMS
from ..signatures.secret_values import fields

#: A text has a shape that is text too. Any other value has its type, and perhaps a trait.
Shape = str | tuple[str, ...]

#: The column that holds each item as a whole.
WHOLE = ...
#: The shape of every text that is too long or too irregular to have a useful one.
FREE = "free text"
#: A shape is common if this share of its column's texts has it.
COMMON = 0.01

_CHUNK = 16_384
_COLUMN_LIMIT = 100
_LONGEST_TEXT, _LONGEST_SHAPE = 200, 60
_MOST_COMMON_SHAPES, _MOST_SCATTERED = 16, 0.25
_ROWS_KEPT = 8
# Turning an outline into a shape takes microseconds. Data with more outlines counts as free text.
_OUTLINE_LIMIT = 20_000
_OUTLINE = bytes.maketrans(
    (string.digits + string.ascii_letters).encode(), b"9" * 10 + b"a" * 26 + b"A" * 26
)
# Applied in order. Two lengths change the meaning: a year that leads a date, and 1,200 beside 1,20.
_RULES = (
    (r"[^\W\d_]+", "a"),
    (r"(?<!\d)\d{4}(?=[-/.]\d\d?[-/.]\d)", "Y"),
    (r"(?:,\d{3}(?!\d))+", ",T"),
    (r"\d+", "9"),
    (r"[a9]{3,}", "X"),
    (r" +", " "),
    (r"a(?: a){1,2}(?! a)", "a a"),
    (r"(.{1,4}?)\1{3,}", r"\1\1\1"),
)
_SENTENCE = re.compile(r"(?:[^\W\d_]{2,}[^\w\s]?\s+(?:\S\s+)?){3}[^\W\d_]")


def shape_of(cell: Any) -> Shape:
    [outline] = _outlines([cell])
    return _shape_of_outline(outline)


def cells_of(item: Any) -> Mapping[Any, Any]:
    """The cells of a row by column. Any other item has none."""
    if type(item) in ATOMS:
        return {}
    if (found := fields(item)) is not None:
        return found
    return dict(enumerate(item[:_COLUMN_LIMIT])) if isinstance(item, list | tuple) else {}


def shapes_in(item: Any) -> dict[Hashable, Shape]:
    """The shape of the item, and of each of its cells."""
    cells = {WHOLE: item, **dict(itertools.islice(cells_of(item).items(), _COLUMN_LIMIT))}
    return dict(zip(cells, map(_shape_of_outline, _outlines([*cells.values()])), strict=True))


@dataclass
class Group:
    """The items whose cells in one column have one shape."""

    count: int = 0
    #: Some that differ in length or in letter case, by their position.
    items: dict[int, Any] = field(default_factory=dict)


class Survey:
    """Counts the shapes of many items, in a fraction of the time that a program needs for them."""

    def __init__(self, items: Iterable[Any] = (), texts_only: bool = False) -> None:
        self.total, self._texts_only = 0, texts_only
        self.columns: dict[Hashable, dict[Shape, Group]] = {}
        self._groups: dict[tuple[Hashable, Hashable], Group] = {}
        rest = iter(items)
        while chunk := [*itertools.islice(rest, _CHUNK)]:
            self._add(chunk)
            self.total += len(chunk)

    def count(self, column: Hashable, shape: Shape) -> int:
        group = self.columns.get(column, {}).get(shape)
        return group.count if group else 0

    def text_shapes(self, column: Hashable) -> dict[str, int]:
        """How often each shape of text occurs in a column. Free text has just the one."""
        groups = self.columns.get(column, {})
        counts = {shape: group.count for shape, group in groups.items() if isinstance(shape, str)}
        total, common = sum(counts.values()), common_among(counts) - {FREE}
        scattered = total - sum(counts[shape] for shape in common)
        is_free = len(common) > _MOST_COMMON_SHAPES or scattered > total * _MOST_SCATTERED
        return {FREE: total} if is_free else counts

    def _add(self, items: list[Any]) -> None:
        self._count(WHOLE, items, items)
        if ATOMS.issuperset(types := {*map(type, items)}):
            return
        rows = items if types == {dict} else [*map(cells_of, items)]
        for column in dict.fromkeys(itertools.chain.from_iterable(rows)):
            if column in self.columns or len(self.columns) <= _COLUMN_LIMIT:
                self._count(column, [*map(operator.methodcaller("get", column, ...), rows)], items)

    def _count(self, column: Hashable, cells: list[Any], items: list[Any]) -> None:
        groups = self.columns.setdefault(column, defaultdict(Group))
        if self._texts_only and str not in {*map(type, cells)}:
            return
        outlines, first = _outlines(cells), dict[Hashable, int]()
        for outline, count in Counter(outlines).items():
            if (group := self._groups.get((column, outline))) is None:
                if len(self._groups) >= _OUTLINE_LIMIT and type(outline) is bytes:
                    groups[FREE].count += count
                    continue
                group = self._groups[column, outline] = groups[_shape_of_outline(outline)]
                if len(group.items) < _ROWS_KEPT:
                    places = range(len(cells) - 1, -1, -1)
                    first = first or dict(zip(reversed(outlines), places, strict=True))
                    group.items[self.total + first[outline]] = items[first[outline]]
            group.count += count


def common_among(counts: Mapping[str, int]) -> set[str]:
    least = sum(counts.values()) * COMMON
    return {shape for shape, count in counts.items() if count >= least}


def _outlines(cells: list[Any]) -> list[Any]:
    """For each short text, its bytes with every digit and letter alike. Other cells get a shape."""
    if {*map(type, cells)} != {str} or max(map(len, cells)) > _LONGEST_TEXT:
        texts = [cell for cell in cells if type(cell) is str and len(cell) <= _LONGEST_TEXT]
        outlines = iter(_outlines(texts) if texts else ())
        return [
            next(outlines) if type(cell) is str and len(cell) <= _LONGEST_TEXT else _kind(cell)
            for cell in cells
        ]
    # All texts go through C in one piece, which is ten times as fast as one by one.
    joined = "\0".join(cells).encode(errors="replace").translate(_OUTLINE).split(b"\0")
    return (
        joined if len(joined) == len(cells) else _outlines([c.replace("\0", "\1") for c in cells])
    )


def _kind(cell: Any) -> Shape:
    kind = type(cell)
    if kind is int or kind is float or (kind is Decimal and cell.is_finite()):
        trait = "" if 0 < cell < math.inf else "-" if cell < 0 else str(cell)
        return kind.__name__, trait
    if kind is str:
        return FREE
    is_empty = kind in (list, dict, tuple, set, bytes) and not cell
    return kind.__name__, "empty" * is_empty


@functools.lru_cache(maxsize=_OUTLINE_LIMIT)
def _shape_of_outline(outline: Any) -> Shape:
    if not isinstance(outline, bytes):
        return outline  # type: ignore[no-any-return]
    text = outline.decode()
    if _SENTENCE.search(text):
        return FREE
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text)
    return text if len(text) <= _LONGEST_SHAPE else FREE
