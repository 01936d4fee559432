"""Splits doctest-like text into statements, and parses each one without running it."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from ..sandbox.shared import syntax

TEXT_LIMIT = 8 * 1024 * 1024
#: Python's parser takes about a kilobyte of memory for each word, number and sign.
TOKEN_LIMIT = 1_200_000
#: `<Country.US: 'us'>` is not Python, so it is parsed as a call of this name.
PRINTED_MEMBER = "__member__"

_TOKEN = re.compile(
    r"""(?P<text>'''(?:[^'\\]++|\\.|'(?!''))*+'''|\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"
               |'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")
      |(?P<comment>\#[^\n]*+)
      |(?P<newline>\n)
      |(?P<conflict>^(?:<{7}|={7}|>{7}|\|{7}))
      |<class\ '(?P<type>[\w.]++)'>
      |<(?P<enum>\w++)(?:\.(?P<member>[\w|]++))?:
      |(?P<open>[(\[{])|(?P<close>[)\]}>])
      |(?P<formatted>(?i:[ft]r?|r[ft])(?=['"]))
      |(?P<quote>['"])
      |\w++|\\\n|[^\S\n]++|.""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_PROMPT = re.compile(r"([^\S\n]*+)(>>>(?!>)[^\S\n]*+)?")
_CONTINUATION = re.compile(r"[^\S\n]*+\.\.\.(?!\S)")
_REFUSED = {
    "conflict": "it is one of git's conflict markers. Finish the merge in this file",
    "formatted": "an f-string is code, and only values may be written here",
    "quote": "a quotation mark is never closed",
}


class Statement(NamedTuple):
    """One line of Python, or several that brackets or quotes hold together."""

    #: Without its prompts and comments.
    source: str
    #: The same, with each `repr` that is not Python left as it was typed.
    typed: str
    lines: range
    indent: str
    has_prompt: bool


class LineError(ValueError):
    """A fault in a text, at a line that is counted from 0."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line + 1}: {cause}")


def split(text: str) -> Iterator[Statement]:
    """The statements that are more than blanks and comments. Raises LineError."""
    if len(text) > TEXT_LIMIT:
        raise LineError(0, f"the text is longer than the limit of {TEXT_LIMIT:,} characters")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"
    at = line = tokens = 0
    while at < len(text):
        start = _PROMPT.match(text, at)
        assert start
        at, first, depth, parts, typed = start.end(), line, 0, [], []
        while True:
            if not (token := _TOKEN.match(text, at)):
                raise LineError(first, "a bracket is never closed")
            at, kind, part = token.end(), token.lastgroup, token[0]
            line += part.count("\n")
            tokens += not part.isspace() or kind == "newline"
            if tokens > TOKEN_LIMIT:
                raise LineError(line, f"the text has more than {TOKEN_LIMIT:,} words and signs")
            if kind in _REFUSED:
                raise LineError(line, _REFUSED[kind])
            if kind == "newline" and depth <= 0:
                break
            if kind == "text" and "\n" in part:
                prompt = r"(?:\.\.\.(?: |$))?" if start[2] else ""
                part = re.sub(rf"(?m)\n[ \t]{{0,{len(start[1])}}}{prompt}", "\n", part)
            depth += (kind in ("open", "enum", "member")) - (kind == "close")
            if part.endswith("\n") and (dots := _CONTINUATION.match(text, at)):
                at = dots.end()
            if kind != "comment":
                typed.append(part)
                parts.append(part if kind in (None, "text") else _as_python(token))
        if source := "".join(parts).strip():
            lines = range(first, line)
            yield Statement(source, "".join(typed).strip(), lines, start[1], bool(start[2]))


def _as_python(token: re.Match[str]) -> str:
    if token["enum"]:
        return f"{PRINTED_MEMBER}({token['enum']}, {token['member'] or ''!r},"
    return token["type"] or token[0].replace(">", ")")


def parse(source: str, line: int = 0) -> ast.stmt:
    """The one statement in `source`, which starts at `line`. Raises LineError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = syntax.parse(source).body
    except SyntaxError as error:
        raise LineError(line + (error.lineno or 1) - 1, f"it is not Python: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise LineError(line, "it is nested too deeply") from None
    except ValueError as error:
        raise LineError(line, f"it is not Python: {error}") from None
    if len(body) != 1:
        raise LineError(line, "one statement belongs here")
    return body[0]
