"""A file cut into the pieces that a recall returns, each with the names that it uses."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING

from ..markdown import blocks, past_front_matter
from . import languages

if TYPE_CHECKING:
    from tree_sitter import Node

RELATIONS = ("defines", "calls", "imports", "references")
#: In bytes. Anything longer is cut between lines.
CHUNK_LIMIT = 6000

_NAME_LIMIT, _LEAD_LIMIT, _DEEPEST = 200, 200, 16
_KNOWING = ("defines", "references")
_WORD = re.compile(rb"[\w\x80-\xff]")
_BREAKS = (b"\n\n", b"\n", b" ")


@dataclass(slots=True)
class Chunk:
    #: The definition that it is or belongs to, such as `Parcel.split`; or a heading; or nothing.
    symbol: str
    span: tuple[int, int]
    body: str
    #: Each is one of the `RELATIONS`, and a name.
    links: set[tuple[str, str]] = field(default_factory=set)
    status: str | None = None


def chunks_of(text: str, suffix: str) -> list[Chunk]:
    source = _Source(text.encode(errors="replace"))
    if grammar := languages.GRAMMARS.get(suffix):
        return _code(source, languages.captures(grammar, source.data))
    cuts = _headings(source, text) if suffix in languages.MARKDOWN else []
    return [*source.cut(cuts).values()]


class _Source:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.line_starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line(offset) - 1]

    def text(self, node: Node) -> str:
        return self.data[node.start_byte : node.end_byte][:_NAME_LIMIT].decode(errors="ignore")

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
        (source.line_starts[token.map[0]], tokens[at + 1].content[:_NAME_LIMIT])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]


def _code(source: _Source, captured: dict[str, list[Node]]) -> list[Chunk]:
    cuts, defined = _outline(source, captured)
    chunks = source.cut(cuts)
    if not chunks:
        return []
    starts, links = [*chunks][1:], [chunk.links for chunk in chunks.values()]
    for offset, name in defined:
        links[bisect_right(starts, offset)].add(("defines", name))
    for relation in RELATIONS:
        for node in captured.get(relation, ()):
            start, end = node.byte_range
            name = source.data[start:end][:_NAME_LIMIT].strip(b"\"'`").decode(errors="ignore")
            links[bisect_right(starts, start)].add((relation, name))
    known = {name.encode() for each in links for relation, name in each if relation in _KNOWING}
    for node in captured.get("mentions", ()):
        start, end = node.byte_range
        if (mention := source.data[start:end]) in known:
            links[bisect_right(starts, start)].add(("references", mention.decode()))
    return [*chunks.values()]


def _outline(
    source: _Source, captured: dict[str, list[Node]]
) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """Where to cut, and where each name is defined. A function that fits a chunk stays whole."""
    definitions = [
        (node.start_byte, -node.end_byte, kind, node)
        for kind in ("function", "type", "extension")
        for node in captured.get(kind, ())
    ]
    prefaces = _prefaces(source, captured.get("preface", []))
    cuts: list[tuple[int, str]] = []
    defined = []
    around: list[tuple[int, str]] = []  # The end and symbol of each definition that is still open.
    floor = whole_until = 0

    def close(before: int) -> None:
        nonlocal floor
        while around and around[-1][0] <= before:
            floor, _ = around.pop()
            cuts.append((floor, around[-1][1] if around else ""))

    for start, _, kind, node in sorted(definitions, key=lambda each: each[:2]):
        name = _name(source, node)
        if kind != "extension":
            defined.append((start, name.rpartition(".")[2]))
        if start < whole_until:
            continue
        close(start)
        first = source.line_start(start)
        while prefaces.get(first, -1) >= floor:
            first = prefaces[first]
        symbol = f"{around[-1][1]}.{name}" if around else name
        cuts.append((first if first >= floor else start, symbol))
        around.append((node.end_byte, symbol))
        floor = start + 1
        if (kind == "function" and node.end_byte - start <= CHUNK_LIMIT) or len(around) >= _DEEPEST:
            whole_until = node.end_byte
    close(len(source.data))
    return cuts, defined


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


def _name(source: _Source, node: Node) -> str:
    for label in ("name", "key", "property", "left", "type"):
        if named := node.child_by_field_name(label):
            break
    name = source.text(named).partition("<")[0] if named else ""
    # Go declares a method beside its type: func (p *Parcel[T]) Split()
    if receiver := node.child_by_field_name("receiver"):
        owner = re.findall(r"\w+", source.text(receiver).partition("[")[0])
        return ".".join([*owner[-1:], name])
    return name
