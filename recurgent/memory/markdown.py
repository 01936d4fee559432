"""Markdown's block structure, read one way for notes, rules and a codebase's documents."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token


def blocks(text: str) -> list[Token]:
    """What is inside a block is left as text: parsing it would take most of the time."""
    return _parser().parse(text)


@functools.cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
    parser.parse("- warm\n")  # It compiles its rules on first use, which threads must not share.
    return parser
