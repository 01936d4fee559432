"""Samples of a long text: a table's rows, a page's structure, or lines of each shape."""

from __future__ import annotations

import csv
import io
import json
import re
from typing import Any

from ....programs.shapes import Survey, shape_of
from ....signatures.previews import cut
from ....signatures.secret_values import learn
from ....storage import tables
from ....storage.redaction import MASK, Redactor
from ....storage.secret_names import level
from . import markup
from .choosing import choose
from .types_only import is_name

#: How much of a text is looked at.
CHARACTERS_SEEN = 2_000_000

_LINE_ROOM, _TITLES_SHOWN = 300, 5
_MARKUP = re.compile(r"\s*<[!?a-zA-Z][^<]*>")


def as_json(text: str) -> tuple[str, Any] | None:
    """What the text is called if it holds JSON objects or arrays, and their value."""
    if text.lstrip()[:1] in ("[", "{") and len(text) <= CHARACTERS_SEEN:
        lines = ",".join(line for line in text.split("\n") if line.strip())
        for title, source in ("JSON", text), ("JSON Lines", f"[{lines}]"):
            try:
                return title, json.loads(source)
            except (ValueError, RecursionError):
                continue
    return None


def describe(text: str, redact: Redactor, samples: int, room: int) -> list[str]:
    """A phrase that says what follows, and then lines. There are none if nothing may be shown."""
    text = text[:CHARACTERS_SEEN]
    if _MARKUP.match(text):
        lines = markup.outline(text, redact, samples, room) if samples else []
        return lines and ["Its structure, with repeated parts shown once:", *lines]
    if table := tables.table_in(text):
        return _table(table, redact, samples) if samples else _header(table)
    if not samples:
        return []
    # The text is masked whole, because a private key has many lines.
    lines = redact(text).splitlines()
    chosen = choose(Survey(lines), lines, samples)
    shown = [f"{it.position + 1}: {cut(it.item, _LINE_ROOM)!r}{it.remark}" for it in chosen]
    return [f"Of {len(lines):,} lines, these cover the shapes:", *shown]


def _table(table: tables.Table, redact: Redactor, samples: int) -> list[str]:
    names, rows = table.header[1], [cells for _, cells in table.rows]
    chosen = choose(Survey(rows), rows, samples)
    learn(redact, [names, *rows] if any(map(level, names)) else [row for _, row, _ in chosen])

    def line(number: int, cells: list[str], headings: list[str]) -> str:
        # In a table of settings, the first of two cells names the second.
        own = ["", cells[0]] if len(cells) == 2 and headings else []
        masked = [
            MASK
            if any(redact.hides(cell, name) for name in (*headings[at : at + 1], *own[at : at + 1]))
            else cut(redact(cell), _LINE_ROOM // 3)
            for at, cell in enumerate(cells)
        ]
        csv.writer(text := io.StringIO(), delimiter=table.separator, lineterminator="").writerow(
            masked
        )
        return f"{number}: {cut(text.getvalue(), _LINE_ROOM * 3)!r}"

    start = [line(*row, []) for row in (*table.above_header[:_TITLES_SHOWN], table.header)]
    shown = [line(*table.rows[it.position], names) + it.remark for it in chosen]
    phrase = f"{table.separator!r} separates its cells. Its first lines, and of {len(rows):,} rows"
    return [f"{phrase} those that cover the shapes:", *start, *shown]


def _header(table: tables.Table) -> list[str]:
    """Without a header, the first row is data. A header is unlike the rows in some column."""
    line, names = table.header
    is_unlike = any(
        all(re.search(r"[\d@]", "".join(cells[at : at + 1]) or "0") for _, cells in table.rows[:50])
        and any(cells[at : at + 1] not in ([], [""]) for _, cells in table.rows[:50])
        and shape_of(name) in ("a", "a a", "a_a")
        for at, name in enumerate(names)
    )
    phrase = f"{table.separator!r} separates its {len(names)} columns."
    is_header = is_unlike or all(map(is_name, names))
    return [f"{phrase} Line {line} names them: {cut(repr(names), 2000)}" if is_header else phrase]
