"""Finds the secrets in a text: by their shape, and by the name that stands before them.

A pattern is compiled and run only if the text holds the literal that it begins with. Each repeat
is bounded or cannot begin twice in one run of characters, so that a scan is linear.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

from . import secret_names
from .secret_names import Level, word_set

Span = tuple[int, int]

_RANDOM = r"(?=[\w-]{0,40}[A-Z0-9])"
# For a character that the shapes need: each shape's beginning, and a pattern for the rest.
_SHAPES = {
    "-": {
        "sk-": rf"(?:{_RANDOM}[\w-]{{10,}}|[\w-]{{0,12}}[a-z]{{16}}[\w-]*)",
        "xox": r"[a-z]-[\w-]{10,}",
        **dict.fromkeys(("glpat-", "xapp-", "GOCSPX-"), r"[\w-]{10,}"),
        **dict.fromkeys(("pa-", "xai-", "pplx-", "pypi-"), rf"{_RANDOM}[\w-]{{32,}}"),
    },
    "_": {
        "gh": r"[pousr]_[A-Za-z0-9]{10,}\w*",
        "github_pat_": r"\w{20,}",
        **dict.fromkeys(("sk_", "rk_"), r"(?:live|test)_[A-Za-z0-9]{16,}"),
        **dict.fromkeys(("hf_", "npm_", "ntn_", "gsk_", "whsec_"), r"[A-Za-z0-9]{16,}"),
        **dict.fromkeys(("dop_v1_", "shpat_"), r"[a-f0-9]{32,}"),
    },
    ".": {
        "eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
        "SG.": r"[\w-]{16,}+\.[\w-]{16,}",
        "ya29.": r"[\w-]{30,}",
        "hooks.slack.com/services/": r"([\w/]+)",
    },
    "A": {**dict.fromkeys(("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"), "AIza": r"[\w-]{30,}"},
    "@": {"://": r"[^\s:/@]{0,256}+:(?!\d+[/?#])([^\s/\"]{1,256})@"},
    "B": {
        "Bearer ": r"(?=[\w.~+/=-]{0,64}?(?:\d|[a-z][A-Z]))([\w.~+/=-]{8,})",
        "-----BEGIN ": r"[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?=(?:\s|\\+[nr])+[\w+/=-]{4})"
        r"(?:(?s:(?!-----BEGIN).)*?-----END [A-Z ]{0,50}-----|(?:(?:\s|\\+[nr])++[\w+/=]{16,})+)",
    },
}
_SHORTEST_SHAPE = 8

_AFTER_NAME = (
    r"[\w-]{0,40}+(?P<close>\\{0,3}[\"']\]?|\*\*)?"
    r"(?P<sign>: [a-z_.\[\]]{1,40}+(?: \| \w{1,20}+){0,3} = "
    r"| {0,8}(?:=>|:=|[=!]?=) {0,8}"
    r"|:(?:\*\*)?[ \t]{0,8}| is:? |(?<=[\"']), ?|>| (?=[^ ]{3}))"
)
_NAME_START = r"(?:\b(?i:api|access|secret|private) )?(?<![\w-])[\w-]*+\Z"
_QUOTED = (
    r"[bru]?(?:\"\"\"((?:[^\"]|\"(?!\"\"))*+)\"\"\"|\"((?:[^\"\\\n]|\\.)*+)(?:\"|\Z)"
    r"|'((?:[^'\\\n]|\\.)*+)(?:'|\Z)|(?P<escaped>\\{1,3}[\"'])((?:(?!(?P=escaped))[^\n])*+)\\"
    r"|`([^`\n]*+)`)"
)
_BARE = r"(?:[^\s\"'`\\&;,<]|[&;,<](?![\w-]{1,40}[=:]|[\s\"'/]))"
_SCHEME = r"(?i:bearer|basic|token|digest) +"
_EXPRESSION = (
    r"https?://|[-\[{(*\\=]|\$[({]|[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+\d?(?:\.[A-Za-z_]{2,30}\d?)+$"
)
# Where a value could stand, these are a type, a keyword or the start of a remark.
_NO_VALUES = word_set(
    "none null nil true false undefined str string text bytes bool boolean integer number float"
    " dict list object optional secretstr secretbytes varchar required missing invalid incorrect"
    " wrong empty unset changed updated weak strong return raise continue break pass await"
)


def by_shape(text: str) -> list[Span]:
    """Where the text has keys, tokens, private keys and passwords of URLs."""
    spans: list[Span] = []
    if len(text) >= _SHORTEST_SHAPE:
        for character, shapes in _SHAPES.items():
            if character in text:
                for start in filter(text.__contains__, shapes):
                    for found in _shape(start, shapes[start]).finditer(text):
                        if not (found.lastindex and secret_names.is_placeholder(found[1])):
                            spans.append(found.span(found.lastindex or 0))
    return spans


@functools.cache
def _shape(start: str, rest: str) -> re.Pattern[str]:
    # The literal comes before the look-behind, because `re` searches fast only for a literal.
    literal = re.escape(start)
    begins_a_word = rf"(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal}))"
    if start == "eyJ":  # Its first part has no bound, so it may not begin again within it.
        begins_a_word += rf"(?<![_-]{literal})"
    return re.compile(literal + (begins_a_word if start[0].isalpha() else "") + rest, re.ASCII)


def by_name(text: str) -> list[Span]:
    """Where the text has values after secret names, as in settings, JSON, URLs and headers."""
    if not (" " in text or "=" in text or ":" in text or ">" in text or "," in text):
        return []
    # Lower case can change the length of text that is not ASCII.
    lowered = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    spans: list[Span] = []
    for part in filter(lowered.__contains__, secret_names.PARTS):
        spans += _values_after(part, text, lowered)
    return spans


@functools.cache
def _compiled(pattern: str) -> Any:
    return re.compile(pattern)


def _values_after(part: str, text: str, lowered: str) -> Iterator[Span]:
    search, at = _compiled(part + _AFTER_NAME).search, 0
    while found := search(lowered, at):
        at = found.start("close" if found["close"] else "sign")
        head = _compiled(_NAME_START).search(text, max(found.start() - 40, 0), found.start())
        start = head.start() if head else found.start()
        start += text[start - 1 : start] == "\\"  # The letter of an escape, as in `\n`.
        name = text[start:at]
        if secret_names.level(name) and (span := _value(text, name, start, found)):
            yield span
            at = span[1]


def _value(text: str, name: str, name_start: int, found: re.Match[str]) -> Span | None:
    sign, close, at = found["sign"].strip(" \t*"), found["close"] or "", found.end()
    before = text[max(name_start - 4, 0) : name_start].rstrip("\\\"'")[-1:]
    if sign == ">":
        tagged = _compiled(r"([^<>]+)</").match(text, at) if before == "<" else None
        return tagged.span(1) if tagged and secret_names.is_secret(tagged[1], name) else None
    if sign == "," and before not in ("(", "["):
        return None
    is_option = name.startswith("--")
    if not (sign or is_option) and name.lower() in ("pass", "key", "sig", "auth", "cookie"):
        return None  # In a sentence, these are ordinary words.
    # Code and prose put ordinary words in these places: `row["password"] = "removed"`.
    is_doubtful = sign in ("==", "!=", ",", "is", "is:") or "]" in close or not (sign or is_option)
    if quoted := _compiled(_QUOTED).match(text, at):
        start, end = quoted.span(quoted.lastindex or 0)
        value = text[start:end]
        # The quote may close a string that ends in the name, as in `input("Password: ")`.
        if re.match(r"\s|[),;\]}](?![\w!-])|\+ ?\w+ ?\+|\.\w+\(", value) and not close:
            return None
        if value.lower() in (name.lower(), "str", "string"):
            return None
        is_doubtful &= sign not in ("is", "is:")
    elif sign in (",", "==", "!="):
        return None
    else:
        scheme = _compiled(_SCHEME).match(text, at) if "auth" in name.lower() else None
        start = scheme.end() if scheme else at
        bare = _compiled(_BARE + "{1,256}+").match(text, start)
        value = bare[0].rstrip(".,;:)]}") if bare else ""
        end = start + len(value)
        is_setting = is_option or bool(scheme) or before in ("?", "&", ";")
        if not value or _is_code_or_prose(value, name, found, text[end : end + 3], is_setting):
            return None
        value = text[at:end]
    if not secret_names.is_secret(value, name):
        return None
    is_number = secret_names.level(name) is Level.NUMERIC
    scheme = _compiled(_SCHEME).match(text, start, end)
    if is_doubtful and not (is_number or scheme or secret_names.is_unlike_a_word(value)):
        return None
    # A long value is judged by its beginning, and only one that is masked is read to its end.
    if not quoted and "cookie" in name.lower():
        end = _compiled(r"[^\n\"'\\]*+").match(text, end).end()
    elif not quoted and end - start > 200:
        end = _compiled(_BARE + "*+").match(text, end).end()
    return scheme.end() if scheme else start, end


def _is_code_or_prose(
    value: str, name: str, found: re.Match[str], after: str, is_setting: bool
) -> bool:
    """Whether a value without quotes is a variable, a type or the next word of a sentence."""
    if re.match(_EXPRESSION, value) or value.lower() in _NO_VALUES or len(value) < 3:
        return True
    if not value.isidentifier():
        if "= " in found["sign"] and re.fullmatch(r"\w{1,8}(?:[-+*/%]\w{1,8}){1,2}", value):
            return not any(map(secret_names.is_unlike_a_word, re.split(r"\W", value)))
        # A sentence may go on with a word such as `well-known`.
        is_wordy = re.fullmatch(r"[A-Za-z]+(?:[/+-][A-Za-z]+)*[!?]?", value)
        return bool(is_wordy) and after[:1] == " " and after[1:2].islower() and ":" in found["sign"]
    if is_setting:
        return False
    digits = sum(map(str.isdigit, value))
    if digits < 2 and secret_names.level(value) and not (name.isupper() and value.islower()):
        return True
    if digits:
        return len(value) < 6
    if re.fullmatch(r"(?:[A-Z][a-z]+){2,}T?", value) and after[:1] in (",", ")"):
        return True  # The name of a class.
    if found["sign"] == "=":
        return after[:1] in (",", ")") or ("_" in value and not name.isupper())
    is_label = found["sign"].startswith(":") and "=" not in found["sign"] and not found["close"]
    is_password = name.isupper() or "pass" in name.lower() or "_" in name or "-" in name
    goes_on = re.match(r"[)]| [a-z=|]", after)
    return not (is_label and is_password and len(value) > 3 and "_" not in value) or bool(goes_on)
