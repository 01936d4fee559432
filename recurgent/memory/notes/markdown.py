"""What a note says: its observations, relations, tags and headings."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..markdown import blocks
from . import frontmatter, links

LINKS_TO = "links_to"

_CATEGORY = re.compile(r"\[(?!\^)([^\[\]()\n]+)\]\s+(\S.*)", re.DOTALL)
_CHECKBOX = re.compile(r"\[(?:[^\w\]]|[xX_])\](?:\s|$)")
_TIME = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?"
_TIME_CODE = re.compile(rf"{_TIME}(?:\s*(?:-+>?|\u2013)\s*{_TIME})?")
_CONTEXT = re.compile(r"\s\(([^()]*)\)\Z")
_TAGS = re.compile(r"(?<!\S)#\S+")
# A tag ends at a space or at punctuation other than `_`, `-` and `/`, so any script or emoji fits.
_INLINE_TAG = re.compile(
    r"(?<![^\s*|])#([^\s!-,.:-@\[-^`{-~\u2000-\u200c\u200e-\u206f\u3000-\u3003\uff01-\uff0f]+)"
)
# A Markdown link may lead to a folder or to a file of any kind.
_OTHER_FILE = re.compile(r"^[^#]*(?:/|\.(?!md\b)[a-z][a-z0-9]{0,9})(?:[#?]|\Z)", re.IGNORECASE)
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
    """A line such as `- [category] content #tag (context)`."""

    category: str
    content: str
    tags: list[str]
    context: str | None


class Relation(NamedTuple):
    """A link from a note, with its type."""

    type: str
    target: str
    context: str | None


class Heading(NamedTuple):
    """A heading, with the offsets at which its lines start and end."""

    level: int
    #: The whole line, trimmed. An underlined heading is given as if it were written with `#`.
    line: str
    start: int
    end: int


class Graph(NamedTuple):
    """All that one note adds to the knowledge graph."""

    observations: list[Observation]
    relations: list[Relation]
    #: The tags in the text, by Obsidian's rule, which is stricter than that for observations.
    tags: list[str]


def graph_of(text: str, front: frontmatter.FrontMatter | None = None) -> Graph:
    front = front or frontmatter.parse(text)
    body, graph = front.body(text), Graph([], [], [])
    relations = [Relation(key, it.target, None) for key, it in links.in_properties(text, front)]
    quoted, tokens = 0, blocks(body) if links.may_have_any(body) or "#" in body else []
    for at, token in enumerate(tokens):
        if token.type.startswith("blockquote"):
            quoted += token.nesting
        elif token.content and links.is_prose(token):
            if token.type == "inline" and not quoted and (found := _observation(token.content)):
                graph.observations.append(found)
            if "#" in token.content and token.type != "html_block":
                graph.tags.extend(_inline_tags(token.content))
            if links.may_have_any(token.content):
                is_item = at > 1 and tokens[at - 2].type == "list_item_open"
                relations += _relations(token.content, is_item)
    first = {each[:2]: each for each in reversed(relations)}
    return graph._replace(relations=[each for each in relations if first[each[:2]] is each])


def headings(text: str, start: int) -> list[Heading]:
    """Those from `start` on, outside code and quotes. Logseq writes one as an item: `- ## Plan`."""
    lines = text[start:].split("\n")
    offsets = [*itertools.accumulate((len(line) + 1 for line in lines), initial=start)]
    found = []
    for token, inline in itertools.pairwise(blocks(text[start:])):
        if token.type != "heading_open" or not token.map:
            continue
        (first, last), level = token.map, int(token.tag[1])
        if token.level == 0 or lines[first].startswith("- #"):
            line = lines[first].removeprefix("- ").strip()
            line = line if last == first + 1 else f"{'#' * level} {inline.content}"
            found.append(Heading(level, line, offsets[first], min(offsets[last], len(text))))
    return found


def _observation(text: str) -> Observation | None:
    if (text[:1] != "[" and "#" not in text) or _CHECKBOX.match(text):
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


def is_attachment(target: str) -> bool:
    return bool(_ATTACHMENT.search(target))


def _tags(text: str) -> list[str]:
    words = _TAGS.findall(links.without_code(text)) if "#" in text else []
    return [tag for word in words for tag in word.split("#") if tag]


def _inline_tags(text: str) -> list[str]:
    found = _INLINE_TAG.findall(links.without_markup(text))
    return [tag for tag in found if not tag.isdigit()]


def _relations(text: str, is_item: bool) -> Iterator[Relation]:
    typed = _TYPED.fullmatch(text) if is_item and "[[" in text else None
    for link in links.in_text(text):
        target = link.target
        if typed:
            yield Relation(typed[1] or typed[2] or typed[3], target, typed[4])
        elif not (_OTHER_FILE if link.is_markdown else _ATTACHMENT).search(target):
            yield Relation(LINKS_TO, target, None)
