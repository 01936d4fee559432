"""A rule's status, in the words and places in which people write it."""

from __future__ import annotations

import re
from difflib import get_close_matches

_WORDS = {
    word: status
    for status, words in {
        "accepted": "accepted approved adopted active",
        "proposed": "proposed proposals draft pending",
        "deprecated": "deprecated rejected retired superseded obsolete withdrawn archived removed",
    }.items()
    for word in words.split()
}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_NUMBER = re.compile(r"\A\W*(?:[ivx]+|[a-z])[.)]\s")
_FIELD = re.compile(r"^[^\w\n]{0,20}status[*_\"' ]{0,20}[:=|]\W{0,20}(.*)", re.I | re.MULTILINE)
_STRUCK = re.compile(r"[\W\d]{0,20}?(?:~~[^~]+~~|<(del|s)>[^<]+</\1>)\W*(?:\(.*\))?")


def named(text: str) -> str | None:
    """The status that is all that a text says, such as `3. Deprecated rules (since 2024)`."""
    words = [
        word for word in _words(_BRACKETED.sub("", text)) if word not in ("rules", "and", "or")
    ]
    return least([_WORDS[word] for word in words]) if _WORDS.keys() >= {*words} else None


def marked(line: str, is_heading: bool) -> str | None:
    """The status that a rule's first line gives it: in brackets, struck out, or set apart."""
    parts = re.split(r":|\s-+\s|[\u2013\u2014]", line) if is_heading else []
    parts += re.findall(r"\s#(\w+)", line)
    found = [*map(_opening, _BRACKETED.findall(line)), *map(named, parts)]
    return "deprecated" if _STRUCK.fullmatch(line) else least(found)


def stated(text: str, is_prose: bool) -> str | None:
    """What the `status:` lines of a text say. In prose, one may instead define the word."""
    found = map(of_value, _FIELD.findall(text))
    return least([it for it in found if not (is_prose and it and it.count(" ") > 2)])


def of_value(text: str) -> str | None:
    """The status in the value of a field. One that is not known is given as it is."""
    return _opening(text) or text.strip("\"'*_|-> \n") or None


def least(statuses: list[str | None]) -> str | None:
    """The one that gives a rule least standing. An unknown one has less than a proposal."""
    order = {"deprecated": 0, "proposed": 2, "accepted": 3}
    return min(filter(None, statuses), key=lambda status: order.get(status, 1), default=None)


def resembles_retirement(heading: str) -> bool:
    """Whether a few words such as `Rejected ideas` or `Depricated` may retire what follows."""
    retiring = [word for word, status in _WORDS.items() if status == "deprecated"]
    words = _words(heading)
    # In a sentence, such as "Rejected payments are retried", most of those words say nothing.
    retiring = retiring if len(words) <= 3 else ["deprecated"]
    return any(get_close_matches(it[:20], retiring, 1, 0.85) for it in words)


def opens_as_retired(paragraph: str) -> bool:
    """Whether it begins as `Superseded by a1` does, which a rule in force could do too."""
    return _opening(paragraph.partition("\n")[0]) == "deprecated"


def is_retired_row(line: str) -> bool:
    """Whether a row of a table of rules has a cell that retires it."""
    cells = line.strip().split("|")[2:] if line.startswith("|") else []
    return not _FIELD.match(line) and "deprecated" in map(named, cells)


def _opening(text: str) -> str | None:
    """A status that may go on to say when or why, as in `superseded by refund-03`."""
    return named(re.split(r"(?i)[,;#.:\u2013\u2014]| - |\b(?:by|since|in|on|as of)\b", text)[0])


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _NUMBER.sub("", text.lower()))
