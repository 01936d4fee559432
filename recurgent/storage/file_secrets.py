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
_GOES_ON = re.compile(r"[\w-]{0,60}+(?![,.)\]]|\n(?! *value))")
_LONGEST_BLOCK = 20_000
_NAME = r"(?<![\w-])(?P<name>[\w-]{1,60}+)"
_QUOTED = r"""[@bu]?(?P<quote>["'])(?P<value>[^"'\n]{1,256}+)(?P=quote)"""
# Each is looked for only on a line that has a part of a secret's name, and its first item.
_NAMED = [
    (mark, re.compile(pattern))
    for mark, pattern in (
        # A declaration with a type or a size: `const TOKEN: &str = "..."`, `char pw[] = "..."`.
        ('= "', rf"{_NAME}(?:\[\w*\]| string| ?: ?[&\w' ?]{{1,20}}+) *+= *+{_QUOTED}"),
        ("#define", rf"#define +{_NAME} +{_QUOTED}"),
        ('("', rf"\b[sS]et(?P<name>[A-Z_]\w{{1,60}}+)\({_QUOTED}\)"),
        # A default for a variable of the environment.
        ("${", rf"\$\{{{_NAME}:[-=]?(?![-=?+])(?P<value>[^}}\s]{{1,256}}+)\}}"),
        *((f" {op} ", rf"{_NAME}\W{{0,2}} {re.escape(op)} {_QUOTED}") for op in ("||", "??", "or")),
        ("(", rf"""\(["'](?P<name>[A-Z_]{{1,60}}+)["'], *+{_QUOTED}\)"""),
        # A value that begins on the next line.
        ("= (\n", rf"{_NAME} = \(\s++{_QUOTED}"),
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
        ("@tcp(", r":([^\s:\"'`@]{1,256}+)@tcp\("),
    )
]  # fmt: skip
_SETTING = re.compile(
    r"(?m)^(?P<indent>[ \t]*+(?:- )?)(?:(?P<command>ENV|ARG|export|set) +)?[\"']?"
    r"(?P<name>[\w.-]{1,100}+)[\"']?(?:[ \t]*+(?:[:?]?=|:(?!\S))|(?(command) |(?!)))[ \t]*+"
    r"(?P<value>[^\n]*)"
)
_ITEM = re.compile(r"\n +- [^\s:]+$", re.MULTILINE)
_BLOCK_VALUE = re.compile(r"(?m)^[ \t]*+(?:- +)?(?:[\w.-]++:(?!\S) *+)?(\S[^\n]*)")
_VARIABLE = re.compile(r"\$(?:\d|[A-Za-z_]+)|(?<=:)\?\w*")
# A reference to another value, a collection, a comment, or a word that switches something.
_NO_LITERAL = re.compile(
    r"[\"'`\[{(#]|[*&!][\w-]+(?: |$)|\$(?:[A-Za-z_]|\d$)|.*\$[({]|%\w+%|[a-z][\w.]*[(\[]"
    r"|(?:var|local|data|module)\.|(?i:true|false|yes|no|on|off|null|none|nil|inherit|~|\d\d?)$"
)


def named(text: str, is_settings: bool) -> list[Span]:
    """Values that are secrets by the name before them. In code, some may be mere variables."""
    spans: list[Span] = []
    for start, end in _lines_with_secret_names(text):
        lines = text[start:end]
        spans += ((start + a, start + b) for a, b in secret_text.by_name(lines))
        for mark, pattern in _NAMED:
            if mark not in lines:
                continue
            for found in pattern.finditer(text, start, end + _LONGEST_BLOCK * ('"""' in mark)):
                if is_secret(found["value"], found["name"]):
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
