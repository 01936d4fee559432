"""Keeps provider keys out of whatever is written down."""

from __future__ import annotations

import os
import re

MASK = "[redacted]"

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN")
_KEY_SHAPE = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))sk-[A-Za-z0-9_-]{16,}")
# Local servers take placeholders such as "x" or "none", which are also parts of ordinary text.
_SHORTEST_KEY = 8


class Redactor:
    """Masks the keys that this process knows of, and anything shaped like one."""

    def __init__(self, *keys: str | None) -> None:
        known = (*keys, *map(os.environ.get, _KEY_VARIABLES))
        self._keys = [key for key in known if key and len(key) >= _SHORTEST_KEY]

    def __call__(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return _KEY_SHAPE.sub(MASK, text) if "sk-" in text else text
