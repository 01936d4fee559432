"""Finds the secrets in a file of code or settings, in the forms that only such files have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from . import secret_names, secret_text
from .known_secrets import places_of
from .redaction import MASK
from .secret_names import PARTS, Level, is_secret, level
from .secret_text import Span

# A name that ends a line or an expression has no value after it, unless in a field of its own.
_GOES_ON = re.compile(r"""[\w-]{0,60}+(?![.)\]]|,(?! ["'v])|\n(?! *value))""")
_LONGEST_BLOCK, _CLOSING_ROOM = 20_000, 80
_NAME = r"(?<![\w-])(?P<name>[\w-]{1,60}+)"
_QUOTED = r"""[@buL]?(?P<quote>["'])(?P<value>[^"'\n]{1,256}+)(?P=quote)"""
# Each is looked for only on a line that has a part of a secret's name, and its first item.
_NAMED = [
    (mark, re.compile(pattern))
    for mark, pattern in (
        # A declaration with a type or a size: `const TOKEN: &str = "..."`, `char pw[] = "..."`.
        ("=", rf"{_NAME}(?:\[\w*\]| string| [A-Z]++| \{{[ \w;]++\}}| ?: ?[&\w' ?]{{1,20}}+)?"
         rf" ?(?:\|\||\?\?)?=\s{{1,80}}+{_QUOTED}"),
        ("#define", rf"#define +{_NAME} [\s\\]*+{_QUOTED}"),
        ('("', rf"\b[sS]et(?P<name>[A-Z_]\w{{1,60}}+)\({_QUOTED}\)"),
        # A default for a variable of the environment.
        ("${", rf"\$\{{{_NAME}:[-=]?(?![-=?+])(?P<value>[^}}\s]{{1,256}}+)\}}"),
        *((f" {op} ", rf"{_NAME}\W{{0,2}} {re.escape(op)} {_QUOTED}") for op in ("||", "??", "or")),
        ("(", rf"""\(["'](?P<name>[A-Z_]{{1,60}}+)["'], *+{_QUOTED}\)"""),
        # A value that begins on the next line.
        ("\n", rf"{_NAME}(?: = \(\s|:\n)\s{{0,80}}+{_QUOTED}(?![:\w])"),
        ('"""\n', rf'{_NAME} ?= ?"""\n(?P<value>[^"]++)"""'),
        # A name and its value in two fields, as in XML and Kubernetes.
        ("value", rf"""\b(?:name|key)(?:=|: )["']?{_NAME}["']?\s{{1,80}}+value(?:=|: )["']?"""
         r"""(?P<value>[^"'\n]{1,256}+)"""),
    )
]  # fmt: skip
# Each is looked for only in a text that has its first item.
_UNNAMED = [
    (mark, re.compile(pattern))
    for mark, pattern in (
        ("PRIVATE KEY", r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
         r"(?=.{0,160}?[A-Za-z0-9+/]{40})((?:(?!-----).){1,20000}+)-----END"),
        ("IDENTIFIED ", r"IDENTIFIED (?:WITH \w+ )?BY ['\"]([^'\"\n]{1,256})"),
        (" PASSWORD '", r" PASSWORD '([^'\n]{1,256})'"),
        ("curl ", r"curl [^\n]{0,400}?(?:-u|--user)[ =]['\"]?[^\s:]{1,80}:([^\s'\"]{1,256})"),
        ("mysql", r"mysql\w* [^\n]{0,200}?(?<= )-p['\"]?([^\s'\"]{1,256})"),
        ("sshpass", r"sshpass -p ?['\"]?([^\s'\"]{1,256})"),
        ("jdbc:oracle:", r"jdbc:oracle:\w+:\w+/([^\s@]{1,256})@"),
        ("@tcp(", r":([^\s:\"'`@]{1,256}+)@tcp\("),
    )
]  # fmt: skip
# The last word of a string, a tag or a cell, unless it is a path or has a variable in it.
_SUSPECT = re.compile(
    r"""(?<![^"'`>\s(\[}])[^\s"'`<>()\[\]{}/\\%$=]{7,256}+(?=["'`<)\]}]|\s*+[<|])"""
)
_DIGIT_AND_BOTH_CASES = re.compile(r"[0-9](?:[A-Z][A-Z0-9]{0,8}+[a-z]|[a-z][a-z0-9]{0,8}+[A-Z])")
_LETTERS_AND_DIGITS = re.compile(r"[A-Za-z0-9]*+")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SHORTEST_RANDOM, _LONGEST_MEAN_SYLLABLE = 12, 2.3
_SETTING = re.compile(
    r"(?m)^(?P<indent>[ \t]*+(?:- )?)(?:(?P<command>ENV|ARG|export|set) +)?[\"']?"
    r"(?P<name>[\w.-]{1,100}+)[\"']?(?:[ \t]*+(?:[:?]?=|:(?!\S))|(?(command) |(?!)))[ \t]*+"
    r"(?P<value>[^\n]*)"
)
_ITEM = re.compile(r"\n +(?:- )?[^\s:]+$", re.MULTILINE)
_BLOCK_VALUE = re.compile(r"(?m)^[ \t]*+(?:- +)?(?:[\w.-]++:(?!\S) *+)?(\S[^\n]*)")
_VARIABLE = re.compile(r"\$(?:\d|[A-Za-z_]+)|(?<=:)\?\w*")
# A reference to another value, a collection, a comment, or a word that switches something.
_NO_LITERAL = re.compile(
    r"[\"'`\[{(#]|[*&!][\w-]+(?: |$)|\$(?:[A-Za-z_]|\d$)|.*\$[({]|%\w+%|[a-z][\w.]*[(\[]"
    r"|(?:var|local|data|module)\.|(?i:true|false|yes|no|on|off|null|none|nil|inherit|~|\d\d?)$"
)


def named(text: str, is_settings: bool) -> list[Span]:
    """Values that are secrets by a name near them, or by being random. Some may be variables."""
    spans = [*_random_words(text)]
    for start, end in _lines_with_secret_names(text):
        lines = text[start:end]
        spans += ((start + a, start + b) for a, b in secret_text.by_name(lines))
        # No list of patterns covers every way to give a value, so one that is near the name counts.
        if (name := _first_name(lines)) is not None:
            near = _SUSPECT.finditer(text, start + name + 1, end + _CLOSING_ROOM)
            spans += (it.span() for it in near if it.start() < end and _may_be_password(it[0]))
        for mark, pattern in _NAMED:
            if mark not in lines:
                continue
            for found in pattern.finditer(text, start, end + _LONGEST_BLOCK * ('"""' in mark)):
                value, label = found["value"], found["name"]
                if is_secret(value, label) and value.lower() != label.lower():
                    spans.append(found.span("value"))
    spans = [span for span in spans if not _VARIABLE.fullmatch(text, *span)]
    return [*spans, *_settings(text)] if is_settings else spans


def unnamed(text: str) -> list[Span]:
    """Keys and tokens by their shape, and passwords by their place in a command or an address."""
    placed = (each for mark, form in _UNNAMED if mark in text for each in form.finditer(text))
    return secret_text.by_shape(text) + [
        found.span(1) for found in placed if not secret_names.is_placeholder(found[1])
    ]


def masked(text: str, spans: Iterable[Span]) -> str:
    """`text` without these spans, and with every other line where it was."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        parts.append("\n" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _may_be_password(value: str) -> bool:
    has_digit = any(map(str.isdigit, value))
    return has_digit and secret_names.is_unlike_a_word(value) and not level(value)


def _first_name(text: str) -> int | None:
    names = (it for it in re.finditer(r"[A-Za-z_]\w*", text) if level(it[0]) >= Level.LIKELY)
    return next((it.start() for it in names), None)


def _random_words(text: str) -> Iterator[Span]:
    """Words in which capitals, small letters and digits change places too often to be a name."""
    end = 0
    while found := _DIGIT_AND_BOTH_CASES.search(text, end):
        before = text[max(found.start() - 100, end) : found.start()][::-1]
        start = found.start() - len(_LETTERS_AND_DIGITS.findall(before)[0])
        end = _LETTERS_AND_DIGITS.match(text, found.start()).end()  # type: ignore[union-attr]
        word = text[start:end]
        is_mixed = len(word) >= _SHORTEST_RANDOM and not (word.islower() or word.isupper())
        if is_mixed and len(word) <= _LONGEST_MEAN_SYLLABLE * len(_SYLLABLE.findall(word)):
            yield start, end


def _lines_with_secret_names(text: str) -> Iterator[Span]:
    """Runs of such lines, each with the line after it. To scan the rest would take too long."""
    lowered = text.encode("ascii", "replace").lower().decode()
    endings = (_GOES_ON.match(text, at) for part in PARTS for at in places_of(part, lowered))
    # Most are within other words, as `sig` is in `design`. `phrase` counts only after a word.
    places = (found.start() for found in endings if found and level(f"seed_{found[0]}"))
    start = end = line_end = 0
    for at in sorted(places):
        if at >= end:
            yield start, end
            start = text.rfind("\n", end, at) + 1 or end
        if at >= line_end:
            line_end = text.find("\n", at) + 1 or len(text)
            end = text.find("\n", line_end) + 1 or len(text)
    yield start, end


def _settings(text: str) -> Iterator[Span]:
    """In a file of settings a value needs no quotes, and may be several words or a block."""
    is_manifest, done = bool(re.search(r"(?m)^\s{0,20}kind: *[\"']?Secret\b", text)), 0
    for found in _SETTING.finditer(text):
        name, value = found["name"], found["value"].partition(" #")[0].rstrip(" \t\\")
        if name.isupper() and text[found.end("name")] == "=":  # A shell's command may follow.
            value = value.partition(" ")[0]
        holds_secrets = is_manifest and name in ("data", "stringData")
        if found.start() < done or not (holds_secrets or level(name) >= Level.LIKELY):
            continue
        # A list under `secrets` names them, as in Compose, whereas one under `passwords` has them.
        is_list = not name.lower().endswith("secrets") and _ITEM.match(text, found.end())
        if re.fullmatch(r"[|>][+-]?", value) or (not value and (holds_secrets or is_list)):
            deeper = re.compile(rf"(?:\n(?:[ \t]{{{len(found['indent']) + 1}}}[^\n]*|(?=\n)))*+")
            done = deeper.match(text, found.end()).end()  # type: ignore[union-attr]
            yield from (each.span(1) for each in _BLOCK_VALUE.finditer(text, found.end(), done))
        elif value and not _NO_LITERAL.match(value) and is_secret(value, name):
            yield found.start("value"), found.start("value") + len(value)
