"""Finds JSON in a reply that has more around it."""

from __future__ import annotations

import re
from collections.abc import Iterator

_BLOCK = re.compile(r"^```(?:json)?[ \t\r]*\n(.*?)\n```", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_OPENING = re.compile(r"[\[{]")
_TEXT_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)


def fenced(reply: str) -> str | None:
    """The last fenced block."""
    return next(reversed(_BLOCK.findall(reply)), None)


def bracketed(reply: str) -> Iterator[str]:
    """Each outermost pair of brackets. What lies within an unclosed one is only a part of it."""
    at = 0
    while opening := _OPENING.search(reply, at):
        depth = 0
        for token in _TEXT_OR_BRACKET.finditer(reply, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                break
        else:
            return
        yield reply[opening.start() : (at := token.end())]


def object_in(reply: str) -> str:
    """The last fenced block, or else the longest pair of braces, or else the whole reply."""
    objects = (each for each in bracketed(reply) if each[0] == "{")
    return fenced(reply) or max(objects, key=len, default=reply)
