"""The words within identifiers, so that "user name" finds `getUserName`."""

from __future__ import annotations

import functools
import re
from itertools import filterfalse

from ...search.words import fold, spaced

_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\s!-/:-@[-`{-~]+")
_ONLY_WORDS = bytes(code if bytes([code]).isalnum() else 32 for code in range(256))


def searchable(text: str) -> str:
    """`text` as it is indexed. The tokenizer itself cuts at underscores."""
    return spaced(fold(f"{text} {humps(text)}"))


def in_words(text: str) -> str:
    """`get user name` for `getUserName()`, and so throughout."""
    return " ".join(_WORD.findall(_HUMP.sub(" ", text))).lower()


def humps(text: str) -> str:
    """The parts of each word in camel case."""
    words = text.encode(errors="replace").translate(_ONLY_WORDS).split()
    return " ".join(filter(None, map(_parts, filterfalse(bytes.islower, words))))


@functools.lru_cache(maxsize=2**14)
def _parts(word: bytes) -> str:
    parts, cuts = _HUMP.subn(" ", word.decode())
    return parts if cuts else ""
