"""Where the links of a note or a canvas stand, and how a name is written in each kind."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, unquote

import yaml

from ..markdown import blocks
from . import frontmatter
from .saved import clean

if TYPE_CHECKING:
    from markdown_it.token import Token

CANVAS = ".canvas"

_CODE = re.compile(r"(?<!`)(`{1,8})(?!`).+?(?<!`)\1(?!`)|\$\$[^$]+\$\$", re.DOTALL)
_UNREAD_HTML = re.compile(r"\s*<(?:[!?]|(?:pre|script|style|textarea)\b)", re.IGNORECASE)
_HTML_TAG = re.compile(r"<[a-z]+ [^<>]*+>")
_WIKI = r"(?<!\\)\[\[(?P<wiki>[^\[\]|\n]++)(?:\|(?:(?!\[\[|\]\]).)*+)?\]\]"
# A destination follows a link's text, or the label of a definition such as `[plan]: Plan.md`.
_MARKDOWN = (
    r"(?:(?<!\\)\](?P<inline>\()|^[ >]{0,8}\[(?!\^)[^\[\]\n]++\]:)[ \t]*+"
    r"(?:<(?P<angled>[^<>\n]++)>|(?P<bare>(?:[^\s()<\\\[]|\\.|\([^\s()]*+\))++))"
    r"""(?=(?:[ \t]++(?:"[^"\n]*+"|'[^'\n]*+'|=\d*x\d*))?[ \t]*+(?(inline)\)|$))"""
)
_HTML = r"""<[a-z]+\s(?:[^<>]{0,500}?\s)?(?:src|href)=["'](?P<html>[^"'<>\n]++)"""
# The lookahead lets the search pass quickly over text that has no bracket.
_LINK = re.compile(rf"(?=[\[\]<]|^[ >])(?:{_WIKI}|{_MARKDOWN}|{_HTML})", re.MULTILINE)
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_CANVAS_TEXT = re.compile(r'"(file|background|text)"\s*:\s*"((?:[^"\\]|\\.)*+)"')
_UNSAFE_IN_URL = re.compile(r"""[\s()<>\[\]%#?"'\\|^`:]""")
_ESCAPED_BYTE = re.compile("%[89a-f][0-9a-f]", re.IGNORECASE)


class Link(NamedTuple):
    """A link's target, with its `#heading` and without its label."""

    start: int
    #: As it stands in the text from `start` on.
    written: str
    #: `wiki`, a Markdown destination that is `bare` or `angled`, or a canvas's whole `path`.
    kind: str
    #: The quotation mark of the YAML or JSON string that holds the link, if one does.
    quoted: str = ""

    @property
    def is_markdown(self) -> bool:
        return self.kind in ("bare", "angled")

    @property
    def target(self) -> str:
        text = self.written
        if self.quoted:
            try:
                text = yaml.load(f"{self.quoted}{text}{self.quoted}", yaml.BaseLoader)
            except (yaml.YAMLError, ValueError, OverflowError):
                return text
            # JSON may write an emoji as two escapes, which YAML does not join.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return clean(unquote(re.sub(r"\\(?=\W)", "", text)) if self.is_markdown else text)

    def spelling_of(self, name: str) -> str:
        """`name` as this link would have to write it."""
        if self.kind == "bare" and _ESCAPED_BYTE.search(self.written):
            name = quote(name)
        elif self.kind == "bare":
            name = _UNSAFE_IN_URL.sub(lambda unsafe: quote(unsafe[0]), name)
        elif self.kind == "angled":
            name = re.sub("[%#<>]", lambda unsafe: quote(unsafe[0]), name)
        if self.quoted == '"':
            return json.dumps(name, ensure_ascii=False)[1:-1]
        return name.replace("'", "''") if self.quoted else name


def in_file(path: str, text: str) -> list[Link]:
    """Every link of a note or a canvas, in the order of its text."""
    if path.lower().endswith(CANVAS):
        return [*_in_canvas(text)]
    front = frontmatter.parse(text)
    found = [link for _, link in in_properties(text, front)]
    body = front.body(text)
    starts = [
        *itertools.accumulate((len(s) + 1 for s in body.split("\n")), initial=len(text) - len(body))
    ]
    for token in blocks(body) if may_have_any(body) else ():
        if is_prose(token) and token.map:
            found += in_text(
                text[starts[token.map[0]] : starts[token.map[1]]], starts[token.map[0]]
            )
    return sorted(set(found))


def in_properties(text: str, front: frontmatter.FrontMatter) -> Iterator[tuple[str, Link]]:
    """The links in the front matter, each with its key."""
    for key, start, end in front.bracketed:
        value = text[front.start + start : front.start + end]
        quoted = value[0] if value[0] in "\"'" else ""
        # Programs that write YAML fold long strings, also in the middle of a link.
        for link in in_text(value.replace("\n", " ") if quoted else value):
            written = value[link.start : link.start + len(link.written)]
            yield key, Link(front.start + start + link.start, written, link.kind, quoted)


def in_text(text: str, offset: int = 0) -> Iterator[Link]:
    """The links of one block that lead to files, and not to the web or a heading of its own."""
    for found in _LINK.finditer(without_code(text)) if may_have_any(text) else ():
        group = found.lastgroup or ""
        start, kind = found.start(group), "bare" if group == "html" else group
        whole = text[start : found.end(group)]
        # In a table, the bar before a label is escaped.
        written = whole.rstrip("\\").strip()
        if written and written[0] != "#" and (kind == "wiki" or not _ELSEWHERE.match(written)):
            yield Link(offset + start + whole.index(written), written, kind)


def may_have_any(text: str) -> bool:
    return "[" in text or "<" in text


def is_prose(token: Token) -> bool:
    is_html = token.type == "html_block" and not _UNREAD_HTML.match(token.content)
    # Outliners indent a list under a heading, which to CommonMark makes it code.
    is_outline = token.type == "code_block" and token.content.lstrip().startswith("- ")
    return is_html or is_outline or token.type == "inline"


def without_code(text: str) -> str:
    """With backticks in place of code and formulas, so that all else stays where it was."""
    return _CODE.sub(lambda code: "`" * len(code[0]), text) if "`" in text or "$" in text else text


def without_markup(text: str) -> str:
    """Without code, links and HTML tags, in none of which a `#` begins a tag."""
    return _LINK.sub("[", _HTML_TAG.sub("<", without_code(text)))


def _in_canvas(text: str) -> Iterator[Link]:
    for found in _CANVAS_TEXT.finditer(text):
        if found[1] != "text":
            yield Link(found.start(2), found[2], "path", '"')
        else:
            yield from (link._replace(quoted='"') for link in in_text(found[2], found.start(2)))
