"""What a note's body says: its observations, its relations and its headings."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..markdown import blocks

LINKS_TO = "links_to"

_CATEGORY = re.compile(r"\[([^\[\]()\n]+)\]\s+(\S.*)", re.DOTALL)
_CHECKBOX = re.compile(r"\[(?:[^\w\]]|[xX_])\](?:\s|$)")
_TIME = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?"
_TIME_CODE = re.compile(rf"{_TIME}(?:\s*(?:-+>?|\u2013)\s*{_TIME})?")
_CONTEXT = re.compile(r"\s\(([^()]*)\)\Z")
_TAGS = re.compile(r"(?<!\S)#\S+")
_CODE = re.compile(r"(?<!`)(`{1,8})(?!`).+?(?<!`)\1(?!`)", re.DOTALL)
_LINK = re.compile(r"(?<!\\)\[\[([^\[\]\n]+)\]\]")
# What Obsidian can embed, other than notes.
_ATTACHMENT = re.compile(
    r"\.(?:avif|bmp|gif|jpe?g|png|svg|webp|3gp|flac|m4a|mp3|ogg|wav|mkv|mov|mp4|ogv|webm"
    r"|pdf|canvas|base)(?:#|\Z)",
    re.IGNORECASE,
)
_TYPED = re.compile(
    r"""(?:"([^"]+)"|'([^']+)'|([^\s\[\]]+))\s+\[\[[^\[\]\n]+\]\](?:\s*\(([^\[\]]*)\))?"""
)


class Observation(NamedTuple):
    category: str
    content: str
    tags: list[str]
    context: str | None


class Relation(NamedTuple):
    type: str
    target: str
    context: str | None


class Heading(NamedTuple):
    level: int
    #: The whole line, trimmed. An underlined heading is given as if it were written with `#`.
    line: str
    start: int
    end: int


def graph_of(body: str) -> tuple[list[Observation], list[Relation]]:
    observations: list[Observation] = []
    relations: dict[tuple[str, str], Relation] = {}
    quoted, tokens = 0, blocks(body) if "[" in body or "#" in body else []
    for at, token in enumerate(tokens):
        if token.type.startswith("blockquote"):
            quoted += token.nesting
        elif token.type == "inline":
            if not quoted and (found := _observation(token.content)):
                observations.append(found)
            for relation in _relations(token.content, tokens[at - 2].type == "list_item_open"):
                relations.setdefault(relation[:2], relation)
    return observations, [*relations.values()]


def headings(text: str, start: int) -> list[Heading]:
    """Those from `start` on, outside code, lists and quotes."""
    lines = text[start:].split("\n")
    offsets = [*itertools.accumulate((len(line) + 1 for line in lines), initial=start)]
    found = []
    for token, inline in itertools.pairwise(blocks(text[start:])):
        if token.type == "heading_open" and token.level == 0 and token.map:
            (first, last), level = token.map, int(token.tag[1])
            line = lines[first].strip() if last == first + 1 else f"{'#' * level} {inline.content}"
            found.append(Heading(level, line, offsets[first], min(offsets[last], len(text))))
    return found


def _observation(text: str) -> Observation | None:
    if _CHECKBOX.match(text):
        return None
    found = _CATEGORY.match(text)
    if found and (category := found[1].strip()) and not _TIME_CODE.fullmatch(category):
        text = found[2]
    elif _tags(text):
        category = "note"
    else:
        return None
    context = _CONTEXT.search(text)
    text = text[: context.start()].rstrip() if context else text
    return Observation(category, text, _tags(text), context[1] if context else None)


def _tags(text: str) -> list[str]:
    words = _TAGS.findall(_CODE.sub("`", text)) if "#" in text else []
    return [tag for word in words for tag in word.split("#") if tag]


def _relations(text: str, is_item: bool) -> Iterator[Relation]:
    if "[[" not in text:
        return
    typed = _TYPED.fullmatch(text) if is_item else None
    for link in _LINK.findall(_CODE.sub("`", text)):
        # In a table, the bar before an alias is escaped.
        target = link.partition("|")[0].rstrip("\\").strip()
        if target and not target.startswith("#") and (typed or not _ATTACHMENT.search(target)):
            kind = (typed[1] or typed[2] or typed[3]) if typed else LINKS_TO
            yield Relation(kind, target, typed[4] if typed else None)
