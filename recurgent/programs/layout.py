"""Lays out Python source: on one line if it fits, and else with its brackets opened."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

WIDTH = 96
_INDENT = "    "


class Piece(NamedTuple):
    """Source that can be broken before each of its items."""

    #: All of it on one line.
    line: str
    opening: str = ""
    items: tuple[Piece, ...] = ()
    closing: str = ""
    separator: str = ","

    def after(self, prefix: str) -> Piece:
        return Piece(prefix + self.line, prefix + self.opening, *self[2:])


def bracketed(opening: str, items: Iterable[Piece], closing: str) -> Piece:
    items = tuple(items)
    return Piece(
        opening + ", ".join(item.line for item in items) + closing, opening, items, closing
    )


def text(value: str | bytes) -> Piece:
    """A long text is broken after its own line ends, into literals that Python joins."""
    lines = value.splitlines(keepends=True)
    items = tuple(Piece(repr(line)) for line in lines) if 1 < len(lines) <= 1000 else ()
    return Piece(repr(value), "(", items, ")", "")


def lines(piece: Piece, indent: str = "", end: str = "") -> list[str]:
    if not piece.items or len(indent) + len(piece.line) + len(end) <= WIDTH:
        return [indent + piece.line + end]
    inner: list[str] = []
    # Many short items share lines, so that a list of numbers does not run over pages.
    fills = len(piece.items) > 20 and all(len(item.line) <= 20 for item in piece.items)
    for item in piece.items:
        if fills and inner and len(inner[-1]) + len(item.line) + 2 <= WIDTH:
            inner[-1] += f" {item.line}{piece.separator}"
        else:
            inner += lines(item, indent + _INDENT, piece.separator)
    return [indent + piece.opening, *inner, indent + piece.closing + end]
