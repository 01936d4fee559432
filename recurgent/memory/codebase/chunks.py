"""A file cut into the pieces that a recall returns, each with the names that it uses."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING

from ...storage import file_secrets
from ...storage.redaction import Redactor
from ..markdown import blocks, past_front_matter
from . import languages
from .file_kinds import is_settings, script_suffix, suffix_of
from .tags import NAME_LIMIT, Tags, tags_of

if TYPE_CHECKING:
    from tree_sitter import Node

#: In bytes. Anything longer is cut between lines.
CHUNK_LIMIT = 6000

_LEAD_LIMIT, _DEEPEST = 200, 16
# The kinds of node, in any grammar, that hold text and not code.
_LITERAL = re.compile("string|comment|content|text|heredoc|preproc_arg")
_WORD = re.compile(rb"[\w\x80-\xff]")
_BREAKS = (b"\n\n", b"\n", b" ")


@dataclass(slots=True)
class Chunk:
    """A piece of a file that a recall can return."""

    #: The definition that it is or belongs to, such as `Parcel.split`; or a heading; or nothing.
    symbol: str
    span: tuple[int, int]
    body: str
    #: Each is a relation, such as `calls`, and a name.
    links: set[tuple[str, str]] = field(default_factory=set)
    status: str | None = None
    #: In a notebook, the cell's number from 1. The span then counts the cell's lines.
    cell: int | None = None


def chunks_of(text: str, path: str) -> list[Chunk]:
    """The chunks of a file, with its secrets masked. Raises ValueError for a broken notebook."""
    if suffix_of(path) != languages.NOTEBOOK:
        return _chunks(text, suffix_of(path) or script_suffix(text), path, {})
    from .notebooks import cells_of

    chunks: list[Chunk] = []
    aliases: dict[str, str] = {}
    for number, (cell, suffix) in enumerate(cells_of(text), 1):
        for chunk in _chunks(languages.source_text(cell.encode()), suffix, path, aliases):
            chunk.cell = number
            chunks.append(chunk)
    return chunks


def _chunks(text: str, suffix: str, path: str, aliases: dict[str, str]) -> list[Chunk]:
    text = Redactor().own_keys(text)
    secrets, named = file_secrets.unnamed(text), file_secrets.named(text, is_settings(suffix))
    if not (grammar := languages.GRAMMARS.get(suffix)):
        text = file_secrets.masked(text, secrets + named)
        source = _Source(text.encode(errors="replace"))
        cuts = _headings(source, text) if suffix in languages.MARKDOWN else []
        return [*source.cut(cuts).values()]
    tree = languages.parsed(grammar, data := text.encode(errors="replace"))
    if secrets := [*secrets, *_literals(tree, text, named)]:
        data = file_secrets.masked(text, secrets).encode(errors="replace")
        tree = languages.parsed(grammar, data)
    return _code(_Source(data), tags_of(languages.matches(grammar, tree), path, aliases))


def _literals(tree: Node, text: str, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The spans that lie in strings and comments, or where the code could not be parsed."""
    done = offset = 0
    for start, end in sorted(spans):
        done, offset = start, offset + len(text[done:start].encode(errors="replace"))
        node = tree.descendant_for_byte_range(offset, offset + 1) or tree
        if _LITERAL.search(node.type) or node.type == "escape_sequence" or tree.has_error:
            yield start, end


class _Source:
    """A file's bytes, with the offset at which each line starts."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.line_starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line(offset) - 1]

    def cut(self, cuts: list[tuple[int, str]]) -> dict[int, Chunk]:
        """Chunks by their offsets. Each of `cuts` is an offset and the symbol that begins there."""
        chunks = {}
        ends = [*(offset for offset, _ in cuts), len(self.data)]
        for (start, symbol), end in zip([(0, ""), *cuts], ends, strict=True):
            for first, last in self._windows(start, end):
                body = self.data[first:last].rstrip()
                span = self.line(first), self.line(first + len(body) - 1)
                chunks[first] = Chunk(symbol, span, body.decode(errors="ignore"))
        return chunks

    def _windows(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        while word := _WORD.search(self.data, start, end):
            start = max(start, self.line_start(word.start()), word.start() - _LEAD_LIMIT)
            stop = min(end, start + CHUNK_LIMIT)
            if stop < end:
                breaks = (self.data.rfind(mark, start + CHUNK_LIMIT // 2, stop) for mark in _BREAKS)
                stop = next((at + 1 for at in breaks if at > 0), stop)
            yield start, stop
            start = stop


def _headings(source: _Source, text: str) -> list[tuple[int, str]]:
    tokens = blocks(past_front_matter(text))
    return [
        (source.line_starts[token.map[0]], tokens[at + 1].content[:NAME_LIMIT])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]


def _code(source: _Source, tags: Tags) -> list[Chunk]:
    chunks = source.cut(_outline(source, tags))
    if not chunks:
        return []
    starts, links = [*chunks][1:], [chunk.links for chunk in chunks.values()]
    for offset, relation, name in tags.links:
        links[bisect_right(starts, offset)].add((relation, name))
    variables = {(bisect_right(starts, offset), name) for offset, name in tags.variables}
    for offset, name in tags.bare_calls:
        if (at := bisect_right(starts, offset), name) not in variables:
            links[at].add(("calls", name))
    return [*chunks.values()]


def _outline(source: _Source, tags: Tags) -> list[tuple[int, str]]:
    """Where to cut, and the symbol that begins there. A function that fits a chunk stays whole."""
    prefaces = _prefaces(source, tags.prefaces)
    cuts: list[tuple[int, str]] = []
    around: list[tuple[int, str]] = []  # The end and symbol of each definition that is still open.
    floor = whole_until = 0

    def close(before: int) -> None:
        nonlocal floor
        while around and around[-1][0] <= before:
            floor, _ = around.pop()
            cuts.append((floor, around[-1][1] if around else ""))

    for start, end, kind, name in tags.definitions:
        if start < whole_until:
            continue
        close(start)
        first = source.line_start(start)
        while prefaces.get(first, -1) >= floor:
            first = prefaces[first]
        symbol = f"{around[-1][1]}.{name}" if around else name
        cuts.append((first if first >= floor else start, symbol))
        around.append((end, symbol))
        floor = start + 1
        if (kind == "function" and end - start <= CHUNK_LIMIT) or len(around) >= _DEEPEST:
            whole_until = end
    close(len(source.data))
    return cuts


def _prefaces(source: _Source, nodes: list[Node]) -> dict[int, int]:
    """From the start of a line to that of the comment or decorator just above it."""
    above = {}
    for node in nodes:
        first = source.line_start(node.start_byte)
        if (
            node.start_byte - first < _LEAD_LIMIT
            and not source.data[first : node.start_byte].strip()
        ):
            above[source.line_starts[source.line(node.end_byte - 1)]] = first
    return above
