"""CSV text as people save it: with any usual separator, empty rows and a title on top."""

from __future__ import annotations

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_SEPARATORS = ",;\t|"
# The separator and the header are looked for in this many rows.
_ROWS_TRIED = 200
_MOSTLY = 0.7

#: The number of a row's last line, and its cells.
Row = tuple[int, list[str]]


class Table(NamedTuple):
    """The rows of a text that are not empty."""

    separator: str
    above_header: list[Row]
    header: Row
    rows: list[Row]


def table_in(text: str) -> Table | None:
    """The table that the text is, if most of its rows have one number of cells, above one."""

    def regularity(separator: str) -> tuple[float, int]:
        widths = Counter(len(cells) for _, cells in _first_rows(text, separator))
        [(width, count)] = widths.most_common(1) or [(1, 0)]
        return count / widths.total() if width > 1 and count > 1 else 0, width

    separator = max(_SEPARATORS, key=regularity)
    share, width = regularity(separator)
    try:
        rows = [*_rows(text, separator)] if share >= _MOSTLY else []
    except csv.Error:
        return None
    for at, (_, cells) in enumerate(rows[:_ROWS_TRIED]):
        if sum(map(bool, cells)) > width / 2:
            return Table(separator, rows[:at], rows[at], rows[at + 1 :])
    return None


def column_in(text: str, name: str) -> list[tuple[int, str]]:
    """The cells under a heading, each with its line. Raises ValueError."""
    wanted = name.strip().casefold()
    headers = [
        (separator, line, names)
        for separator in _SEPARATORS
        for line, cells in _first_rows(text, separator)
        if wanted in (names := [cell.strip().casefold() for cell in cells])
    ]
    if not headers:
        table = table_in(text)
        found = f" It has {', '.join(map(repr, table.header[1][:30]))}." if table else ""
        raise ValueError(f"it has no column {name!r}.{found}")
    # A title may repeat the column's name, but it is not as wide as the header.
    width = max(sum(map(bool, names)) for _, _, names in headers)
    problems = []
    for separator, start, names in (each for each in headers if sum(map(bool, each[2])) == width):
        if names.count(wanted) > 1:
            raise ValueError(f"line {start} has two columns named {name!r}. Rename one.")
        try:
            rows = [row for row in _rows(text, separator) if row[0] > start]
        except csv.Error as error:
            raise ValueError(f"{error}. Look for a quote that is not closed.") from None
        if line := next((line for line, cells in rows if any(cells[len(names) :])), None):
            problems.append(f"line {line} has more cells than the header. Put a cell in quotes ")
            problems[-1] += f"if it holds {separator!r}."
            continue
        at = names.index(wanted)
        return [(line, cells[at]) for line, cells in rows if at < len(cells)]
    raise ValueError(problems[0])


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _first_rows(text: str, separator: str) -> list[Row]:
    try:
        return [*itertools.islice(_rows(text, separator), _ROWS_TRIED)]
    except csv.Error:
        return []
