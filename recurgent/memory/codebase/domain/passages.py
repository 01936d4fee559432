"""The rules' part in a recall."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ....notices import notice_once
from ...markdown import blocks, past_front_matter
from ..sources import Files, Passage
from . import statuses
from .snapshots import Snapshot, markdown_files

_ODD_SPACE = re.compile(r"[^\S\n\t ]")
_INVISIBLE = re.compile("[\u200b\ufeff]")
_TIGHT_HEADING = re.compile(r"^(#{2,6})(?=[^\s#])", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*-->", re.DOTALL)
_OBSIDIAN_COMMENT = re.compile(r"^%%.*?%%", re.DOTALL | re.MULTILINE)
#: The depth of a status that stands alone as a paragraph, and of a list item: below any heading.
_LABEL, _ITEM = 7, 8


@dataclass(eq=False)
class _Part:
    """A heading or a list item, with its text up to the next one."""

    title: str
    depth: int
    start: int
    parent: _Part | None = None
    end: int = 0
    #: What it says of its own status, and so of all the parts under it.
    status: str | None = None

    def mark(self, status: str | None) -> None:
        self.status = statuses.least([self.status, status])

    def said(self) -> list[str]:
        """The statuses that apply to it, the nearest first."""
        return [*filter(None, [self.status]), *(self.parent.said() if self.parent else ())]


def _passages(path: Path, text: str) -> Iterator[Passage]:
    if snapshot := Snapshot.parse(text):
        lines = text.split("\n")
        title = snapshot.text.strip().partition("\n")[0].lstrip("#").strip()
        part = _Part(title, 0, len(lines) - snapshot.text.count("\n"), end=len(lines))
        yield from _passage(path, part, lines, snapshot.status)
        return
    blank = len(text) - len(text.lstrip("\n"))
    body = "\n" * blank + past_front_matter(text[blank:])
    front = text[: len(text) - len(body.lstrip("\n"))]
    names = [statuses.named(name) for name in (path.stem, path.parent.name)]
    whole = _Part("", 0, 0, status=statuses.least([statuses.stated(front, is_prose=False), *names]))
    lines = _OBSIDIAN_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), body).split("\n")
    for part in _parts(lines, whole):
        said = part.said() or ["proposed" if "_remote" in path.parts else "accepted"]
        # An unknown status does not reach past a known one that is nearer.
        status = statuses.least([said[0], *filter(statuses.named, said)])
        yield from _passage(path, part, lines, status)


def _parts(lines: list[str], whole: _Part) -> list[_Part]:
    """Each heading opens a rule, as does each list item right under a title or a status.

    The lines of comments, and the retired rows of a table, are emptied.
    """
    text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", "\n".join(lines)))
    tokens, parts, section = blocks(_TIGHT_HEADING.sub(r"\1 ", text)), [whole], whole
    #: The parent and depth of each heading that is a status.
    groups: set[tuple[_Part | None, int]] = set()
    doubts: dict[_Part, str] = {}
    for token, following in itertools.pairwise(tokens + tokens[-1:]):
        start, after = token.map or (0, 0)
        words, last = following.content, parts[-1]
        if token.type in ("inline", "html_block"):
            last.mark(statuses.stated(token.content, is_prose=True))
            if last.title and start > last.start and statuses.opens_as_retired(token.content):
                doubts[last] = token.content.partition("\n")[0]
            lines[start:after] = [
                "" if statuses.is_retired_row(it) else it for it in lines[start:after]
            ]
            if token.type == "html_block" and _COMMENT.fullmatch(token.content.strip()):
                lines[start:after] = [""] * (after - start)
        elif token.type == "list_item_open" and token.level == 1 and not section.title:
            if status := statuses.stated(lines[start], is_prose=True):
                section.mark(status)
            else:
                status, last.end = statuses.marked(lines[start], is_heading=False), start
                parts.append(_Part("", _ITEM, start, section, status=status))
        elif token.type == "paragraph_open" and token.level == 0 and section.title:
            if section.parent and section.title.lower() == "status":
                section.parent.mark(statuses.of_value(words))
            section.mark(statuses.named(words))
        elif token.level == 0 and token.type in ("heading_open", "paragraph_open"):
            depth = int(token.tag[1]) if token.type == "heading_open" else _LABEL
            if not (status := statuses.named(words)) and depth == _LABEL:
                continue
            while section.parent and section.depth >= depth:
                section = section.parent
            groups |= {(section, depth)} if status else set()
            title, first = ("", after) if status or depth == 1 else (words, start)
            status, last.end = status or statuses.marked(words, is_heading=True), start
            parts.append(section := _Part(title, depth, first, section, status=status))
            if not section.said() and statuses.resembles_retirement(words):
                doubts[section] = words
    parts[-1].end = len(lines)
    for part in parts:
        # Beside `## Accepted`, a heading that is not known is likely to be a status too.
        is_beside = (part.parent, part.depth) in groups
        part.status = part.status or (part.title if is_beside else doubts.get(part))
    return parts


def _passage(path: Path, part: _Part, lines: list[str], status: str | None) -> Iterator[Passage]:
    filled = [number for number in range(part.start, part.end) if lines[number].strip()]
    if filled and status != "deprecated":
        first, last = filled[0], filled[-1]
        body = "\n".join(lines[first : last + 1])
        if status not in ("accepted", "proposed"):
            fault = f"`{status!s:.60}` is not a known status, so what it covers counts as proposed"
            notice_once(f"{path}: {fault}. Write `status: accepted` or `deprecated` there.")
            body += f"\n({fault}.)"
        rank: Literal["accepted", "proposed"] = "accepted" if status == "accepted" else "proposed"
        yield Passage(part.title, body, (first + 1, last + 1), rank)


RULES = Files("domain", markdown_files, _passages)
