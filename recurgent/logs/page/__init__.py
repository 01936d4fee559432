"""Traces as one web page that needs nothing else.

Logged text travels as JSON and reaches the document as text nodes, never as markup. The page's
policy allows its own script and style by their hashes, and no request.
"""

from __future__ import annotations

import base64
import hashlib
import json
from importlib import resources
from string import Template

from ..reading import Entries
from ..trees import Forest
from . import overview, traces

_SCRIPTS = ("elements.js", "search.js", "methods.js", "calls.js", "page.js")


def render(log: Entries, forest: Forest) -> str:
    """The page of the traces in `forest`, with the totals of the log that they come from."""
    data = overview.of(log, forest) | traces.of(forest)
    style, script = _read("page.css"), '"use strict";\n' + "\n".join(map(_read, _SCRIPTS))
    return Template(_read("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
