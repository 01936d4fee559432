"""Markdown's block structure, read one way for notes, rules and a codebase's documents."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_UNDERLINE = re.compile(r"[\n\r][ \t>]*+[-=]++[ \t]*+(?![^\n\r])")


def blocks(text: str) -> list[Token]:
    """What is inside a block is left as text: parsing it would take most of the time."""
    # The rule for underlined headings reads every paragraph twice, and few texts have a use for it.
    return _parser(bool(_UNDERLINE.search(text))).parse(text)


def past_front_matter(text: str) -> str:
    """The text with empty lines for its front matter, whose last `---` would make a heading."""
    if not text.startswith("---"):
        return text
    from .notes import frontmatter  # YAML is slow to load, and few documents have any.

    end = frontmatter.parse(text).end
    return "\n" * text.count("\n", 0, end) + text[end:]


@functools.cache
def _parser(has_underlines: bool) -> MarkdownIt:
    from markdown_it import MarkdownIt

    # By default it drops the text of lists that are nested ten deep, which outlines reach.
    parser = MarkdownIt("commonmark", {"maxNesting": 100})
    parser.disable(["inline", "text_join", "reference", *(() if has_underlines else ["lheading"])])
    parser.parse("- warm\n")  # It compiles its rules on first use, which threads must not share.
    return parser
