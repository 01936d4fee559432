"""The rules' part in a recall."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ...markdown import blocks, past_front_matter
from ..sources import Files, Passage
from .snapshots import Snapshot, markdown_files

_STATUS = re.compile(r"\W*(accepted|proposed|deprecated)(?: rules)?\W*(?:\(.*\))?", re.IGNORECASE)


def _passages(path: Path, text: str) -> Iterator[Passage]:
    lines = text.split("\n")
    if snapshot := Snapshot.parse(text):
        start = len(lines) - snapshot.text.count("\n")
        title = snapshot.text.strip().partition("\n")[0].lstrip("# ")
        yield from _passage(title, lines, start, len(lines), snapshot.status)
    else:
        yield from _written_by_hand(text, "proposed" if "_remote" in path.parts else "accepted")


def _written_by_hand(text: str, usual_status: str) -> Iterator[Passage]:
    """Each heading opens a rule, as does each list item right under a title or a status."""
    text = past_front_matter(text)
    lines = text.split("\n")
    headings: dict[int, str] = {}
    start, title, status = 0, "", usual_status
    for token, following in itertools.pairwise(blocks(text)):
        if not token.map:
            continue
        if token.type == "heading_open" and token.level == 0:
            yield from _passage(title, lines, start, token.map[0], status)
            depth = int(token.tag[1])
            headings = {d: h for d, h in headings.items() if d < depth} | {depth: following.content}
            marks = [match[1].lower() for h in headings.values() if (match := _STATUS.fullmatch(h))]
            status = marks[-1] if marks else usual_status
            groups = depth == 1 or _STATUS.fullmatch(following.content)
            start, title = (token.map[1], "") if groups else (token.map[0], following.content)
        elif token.type == "list_item_open" and token.level == 1 and not title:
            yield from _passage(title, lines, start, token.map[0], status)
            start = token.map[0]
    yield from _passage(title, lines, start, len(lines), status)


def _passage(title: str, lines: list[str], start: int, end: int, status: str) -> Iterator[Passage]:
    filled = [number for number in range(start, end) if lines[number].strip()]
    if filled and status != "deprecated":
        first, last = filled[0], filled[-1]
        rank: Literal["accepted", "proposed"] = "accepted" if status == "accepted" else "proposed"
        yield Passage(title, "\n".join(lines[first : last + 1]), (first + 1, last + 1), rank)


RULES = Files("domain", markdown_files, _passages)
