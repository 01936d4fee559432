"""A day's conversations as a Markdown note, in the form that Basic Memory's plugin writes too."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

from ..notes import frontmatter

FORMAT = 1

_TIME = re.compile(r"### ([01]?\d|2[0-3]):([0-5]\d)")
_SPEAKER = re.compile(r"\*\*(.{1,1000}?):\*\*(?: *<!-- id: (\S+) -->)?")
_RULE = "---"


class Said(NamedTuple):
    """One turn of a conversation."""

    id: str
    speaker: str
    text: str
    #: As "14:05", or empty.
    time: str = ""


def heading(day: dt.date) -> str:
    return (
        f'---\ntitle: conversations-{day}\ntype: Conversation\ndate: "{day}"\n'
        f"conversation_format: {FORMAT}\n---\n\n# Conversations {day}\n"
    )


def is_known_format(note: str) -> bool:
    version = frontmatter.parse(note).values.get("conversation_format")
    return frontmatter.spelled(version) in ("", str(FORMAT))


def block(time: str, turns: Iterable[Said]) -> str:
    paragraphs = [f"### {time}"]
    for turn in turns:
        # A backslash keeps a line of the text from passing for a time, a speaker or the end.
        lines = (f"\\{line}" if _is_mark(line) else line for line in turn.text.split("\n"))
        label = f"**{turn.speaker}:** <!-- id: {quote(turn.id, safe=':/@#')} -->"
        paragraphs.append("\n".join([label, *lines]))
    return "\n" + "\n\n".join([*paragraphs, _RULE]) + "\n"


def turns_in(note: str, day: dt.date) -> list[Said]:
    """A turn that has no id of its own is known by its day and place."""
    lines = frontmatter.parse(note).body(note).split("\n")
    found: list[tuple[re.Match[str], str, list[str]]] = []
    time, body = "", list[str]()
    for line in lines:
        if clock := _TIME.fullmatch(line.rstrip()):
            time, body = f"{clock[1]:0>2}:{clock[2]}", []
        elif label := _SPEAKER.fullmatch(line.rstrip()):
            found.append((label, time, body := []))
        else:
            body.append(line)
    return [
        Said(unquote(label[2] or "") or f"{day}#{place}", label[1], _text(body), time)
        for place, (label, time, body) in enumerate(found, 1)
    ]


def _is_mark(line: str) -> bool:
    line = line.lstrip("\\").rstrip()
    return bool(line == _RULE or _TIME.fullmatch(line) or _SPEAKER.fullmatch(line))


def _text(lines: list[str]) -> str:
    # Only the last rule ends the turn, since the plugin leaves an answer's own rules as they are.
    head, _, last = ("\n" + "\n".join(lines)).rstrip().rpartition("\n")
    lines = head.split("\n") if last == _RULE else lines
    return "\n".join(line.removeprefix("\\") if _is_mark(line) else line for line in lines).strip()
