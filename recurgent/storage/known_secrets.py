"""The values that a masker has met as secrets, and where a text repeats them."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator

from .secret_names import word_set
from .secret_text import Span

#: How many values are remembered. Beyond that, the older half is forgotten.
LIMIT = 20_000
SHORTEST = 4

_LONGEST = 10_000
_SHORT_WORD, _LONG_WORD = 6, 15
_RECENT = 64
# A worker cuts a long message without marking the place.
_MAY_BE_CUT = 1000
# Passwords that are also everyday words of programs and messages. To mask these wherever they
# stand would spoil much and hide nothing.
_EVERYDAY = word_set(
    "password passwd pass secret token admin administrator root user username guest test testing"
    " demo default example sample dummy none null true false string value name data local"
    " localhost postgres mysql redis database hello welcome login master system public private"
    " unknown missing required invalid correct redacted"
)
_ANNOUNCED = r"(?i)(?:pass\w*|pwd|pin|secret|token|key)(?: is | |\W{0,2} ?[:=!]=? ?)[\"']?\Z"


class KnownSecrets:
    """A bounded set of values. A search takes no longer for thousands than for hundreds."""

    def __init__(self) -> None:
        self.values: dict[str, None] = {}
        #: The lengths of the values that begin with the same few characters.
        self._lengths: dict[str, frozenset[int]] = {}

    def add_all(self, values: Iterable[str]) -> None:
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        """Remember the value, also as JSON, `repr` and URLs spell it."""
        if value in self.values or not SHORTEST <= len(value) <= _LONGEST:
            return
        if value.lower() in _EVERYDAY:
            return
        if len(self.values) >= LIMIT:
            newer, self.values, self._lengths = [*self.values][LIMIT // 2 :], {}, {}
            self._index(*newer)
        self._index(value, *(() if value.isascii() and value.isalnum() else _spellings(value)))

    def _index(self, *values: str) -> None:
        for value in values:
            start = value[:SHORTEST]
            self._lengths[start] = self._lengths.get(start, frozenset()) | {len(value)}
            self.values[value] = None

    def within(self, value: object) -> list[str]:
        """Those that the value holds. They may be saved beside it, to be known again on loading."""
        text = repr(value) if self.values else ""
        return [secret for secret in self.values if secret in text]

    def adopt(self, other: KnownSecrets) -> None:
        if other is not self:
            self.add_all(other._recent())

    def _recent(self) -> list[str]:
        return [*itertools.islice(reversed(self.values), _RECENT)]

    def find(self, text: str, is_code: bool = False) -> Iterator[Span]:
        lengths = self._lengths
        if len(lengths) > min(len(text), 200):
            windows = {text[at : at + SHORTEST] for at in range(len(text) - SHORTEST + 1)}
            starts = [*filter(lengths.__contains__, windows)]
        else:
            starts = [*filter(text.__contains__, [*lengths])]
        for start in starts:
            for at in places_of(start, text):
                for length in lengths[start]:
                    value = text[at : at + length]
                    if value in self.values and _is_meant(value, text, at, is_code):
                        yield at, at + len(value)
        if not is_code and ("..." in text or len(text) >= _MAY_BE_CUT):
            yield from self._halves(f"{text}..." if len(text) >= _MAY_BE_CUT else text)

    def _halves(self, text: str) -> Iterator[Span]:
        """What is left of a value where other code, such as pydantic's, has cut it with `...`."""
        for value in self._recent():
            if _is_word(value):
                continue
            for at in places_of(value[:SHORTEST], text):
                end = text.find("...", at + SHORTEST, at + len(value) + 3)
                if end > 0 and value.startswith(text[at:end]):
                    yield at, end
            for at in places_of(value[-SHORTEST:], text):
                end = at + SHORTEST
                dots = text.rfind("...", max(end - len(value) - 3, 0), at)
                if dots >= 0 and value.endswith(text[dots + 3 : end]):
                    yield dots + 3, end


def _spellings(value: str) -> set[str]:
    from urllib.parse import quote, quote_plus

    data = value.encode(errors="replace")
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    escaped |= {repr(value)[1:-1], repr(data)[2:-1]}
    return escaped | {quote(data, safe=""), quote_plus(data)}


def places_of(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def _is_word(value: str) -> bool:
    is_plain = value.isdecimal() or (value.isalpha() and value[1:] == value[1:].lower())
    return is_plain and len(value) <= _LONG_WORD


def _is_meant(value: str, text: str, at: int, is_code: bool) -> bool:
    """A word or a number may be there by chance. The shorter it is, the more must point to it."""
    if len(value) == len(text) or not _is_word(value):
        return True
    before, after = text[max(at - 30, 0) : at], text[at + len(value) : at + len(value) + 3]
    if re.search(r"(?:(?<!\\)\w|\d[.,:/-])\Z", before) or re.match(r"\w|[.,:/-]\d", after):
        return False
    is_quoted = before[-1:] in ("'", '"') and after[:1] == before[-1]
    if re.search(_ANNOUNCED, before) and (is_quoted or not is_code or value.isdecimal()):
        return True
    is_odd_number = value.isdecimal() and not re.fullmatch(r"\d+00|(?:19|20)\d\d", value)
    if is_odd_number or len(value) > _SHORT_WORD:
        return is_quoted or not is_code
    ends_a_message = re.search(r": [\"']?\Z", before) and re.match(r"[\"']?(?:\n|\Z)", after)
    return bool(ends_a_message) and not is_code
