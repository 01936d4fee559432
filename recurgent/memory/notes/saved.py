"""A note's text as it was saved: it reads like a clean one, and an edit keeps every other byte."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ...storage.encoding import decode_losslessly, encode_like, readable

_NEWLINE = re.compile("\r\n?|\n")


class Splice(NamedTuple):
    """Put `text` in place of the clean text from `start` up to `end`."""

    start: int
    end: int
    text: str


def clean(text: str) -> str:
    """The text with plain newlines and composed accents, and without what is no character."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", readable(text))


@dataclasses.dataclass(frozen=True)
class Saved:
    """A note's text, and the bytes that it was read from, whose encoding it is written in."""

    raw: str = ""
    original: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> Saved:
        """Any bytes will do, and `bytes()` gives them back."""
        return cls(decode_losslessly(data), data)

    @functools.cached_property
    def text(self) -> str:
        return clean(self.raw)

    @property
    def problem(self) -> str | None:
        """Names the first line that has bytes which are no characters."""
        if readable(self.raw) == self.raw:
            return None
        number = self.text.count("\n", 0, self.text.index("\ufffd")) + 1
        return f"Line {number} is in an unknown encoding. Save the note as UTF-8."

    def spliced(self, splices: Iterable[Splice]) -> Saved:
        """`splices` are in order. Their text takes the file's own kind of newline."""
        newline = found[0] if (found := _NEWLINE.search(self.raw)) else "\n"
        pieces, raw_at, clean_at = [], 0, 0
        for start, end, text in splices:
            raw_start = self._advance(raw_at, start - clean_at)
            pieces += [self.raw[raw_at:raw_start], text.replace("\n", newline)]
            raw_at, clean_at = self._advance(raw_start, end - start), end
        return dataclasses.replace(self, raw="".join([*pieces, self.raw[raw_at:]]))

    def __bytes__(self) -> bytes:
        return encode_like(self.original, self.raw)

    def _advance(self, start: int, length: int) -> int:
        """Where the raw text from `start` has given `length` clean characters."""
        if self.raw == self.text:
            return start + length

        def given(end: int) -> int:
            return len(clean(self.raw[start:end]))

        reach = length + 1
        while start + reach < len(self.raw) and given(start + reach) <= length:
            reach *= 2
        ends = range(start, min(start + reach, len(self.raw)) + 1)
        return ends[bisect.bisect_right(ends, length, key=given) - 1]
