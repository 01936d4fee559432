"""Drops the thinking that some servers leave in the text of a reply."""

from __future__ import annotations

import json
import re

OPENING, CLOSING = "<think>", "</think>"

# A closing tag within code or prose stands among quotes or spaces, and is a part of the answer.
_AS_A_TAG = re.compile(
    rf"(?m)^[ \t]*{CLOSING}|(?<!\w ){CLOSING}[ \t\r]*$|(?<=[\w.!?]){CLOSING}(?=[\w{{[])"
)


def lone_tag(text: str) -> re.Match[str] | None:
    """The tag that ends thinking which nothing opened. Such a model's prompt opens it."""
    found = _AS_A_TAG.search(text) if CLOSING in text else None
    if not found or OPENING in text[: found.start()]:
        return None
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return found
    return None


def without_thinking(text: str) -> str:
    """The answer. While a reply that began with a tag is still thinking, that is empty."""
    if text.lstrip().startswith(OPENING):
        return text.partition(CLOSING)[2].lstrip("\r\n")
    return text[found.end() :].lstrip("\r\n") if (found := lone_tag(text)) else text
