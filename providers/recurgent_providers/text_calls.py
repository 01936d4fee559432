"""Finds the tool calls that a server has left in the text of a reply."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection

from .base import ToolCall

_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_AROUND = re.compile(r"\A(?:```\w*|\[TOOL_CALLS\]|<\|python_tag\|>)|```\Z")
_BETWEEN = re.compile(r"[\s;,]*")


def calls_in(text: str, names: Collection[str]) -> tuple[ToolCall, ...]:
    """The calls in tags, or those that make up the whole text.

    JSON among prose is not taken, since an answer may quote a call that is not to be made.
    """
    rest = "\n".join(_TAGGED.findall(text)).strip() or _AROUND.sub("", text.strip()).strip()
    decoder, found, at = json.JSONDecoder(strict=False), [], 0
    try:
        while at < len(rest):
            value, at = decoder.raw_decode(rest, at)
            found += value if isinstance(value, list) else [value]
            at = _BETWEEN.match(rest, at).end()  # type: ignore[union-attr]
        calls = [each.get("function", each) for each in found]
        pairs = [
            (it["name"], it["arguments" if "arguments" in it else "parameters"]) for it in calls
        ]
        if not all(name in names for name, _ in pairs):
            return ()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ()
    # Mistral's servers take only ids of nine letters and digits.
    return tuple(ToolCall(os.urandom(5).hex()[:9], name, as_text(given)) for name, given in pairs)


def as_text(arguments: object) -> str:
    """Some servers send the object itself, where the protocol has its text."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
