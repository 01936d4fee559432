"""The structure of HTML or XML, with each repeated part shown once."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from html.parser import HTMLParser

from ....signatures.previews import cut
from ....storage.redaction import MASK, Redactor
from ....storage.secret_names import level

_WITHOUT_END = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}
#: For each tag, the open elements that HTML ends when it begins.
_ENDS = {"li": "li", "p": "p", "option": "option", "td": "td th", "th": "td th", "tr": "td th tr"}
_STRUCTURAL = ("class", "id", "name", "type", "role")
_DEPTH_LIMIT, _ATTRIBUTES_SHOWN, _TEXT_SHOWN = 40, 5, 60


@dataclass
class _Element:
    """An element of a page, with all that it holds."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[_Element] = field(default_factory=list)
    text: str = ""
    #: How many elements it holds, itself included.
    size: int = 1
    #: Equal for elements that differ only in their texts, their values and how often parts repeat.
    kind: int = 0
    #: The heading of the table's column, if it is a cell.
    heading: str = ""


class _Tree(HTMLParser):
    """Builds the elements of a page. `open` has those that have not ended, the root first."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element("")]
        self._headings: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self.open[-1].tag in _ENDS.get(tag, "").split():
            self.open.pop()
        element, parent = _Element(tag, {name: v or "" for name, v in attrs}), self.open[-1]
        if tag == "tr" and (above := parent.children[-1:]) and above[0].children[:1]:
            self._note_headings(above[0])
        if tag == "td" and len(parent.children) < len(self._headings):
            element.heading = self._headings[len(parent.children)]
        parent.children.append(element)
        if tag not in _WITHOUT_END and len(self.open) < _DEPTH_LIMIT:
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        for at in range(len(self.open) - 1, 0, -1):
            if self.open[at].tag == tag:
                if tag == "tr":
                    self._note_headings(self.open[at])
                del self.open[at:]
                return

    def handle_data(self, data: str) -> None:
        if (element := self.open[-1]).tag != "style" and len(element.text) < 4000:
            element.text += data

    def _note_headings(self, row: _Element) -> None:
        if all(cell.tag == "th" for cell in row.children):
            self._headings = [cell.text.strip() for cell in row.children]


def outline(text: str, redact: Redactor, samples: int, room: int) -> list[str]:
    """Lines of about `room` characters in all. Where not all fits, the largest parts are kept."""
    tree = _Tree()
    root = tree.open[0]
    # The parser gives up so on a declaration, and on a character's number that is too long.
    with contextlib.suppress(AssertionError, ValueError):
        tree.feed(text)
    _classify(root)
    lines: list[str] = []
    for least in (1, *(2**power for power in range(1, 20))):
        lines = _Outline(redact, samples, least).children(root, 0, "")
        if sum(map(len, lines)) <= room or least > root.size:
            break
    return lines


def _classify(element: _Element) -> None:
    for child in element.children:
        _classify(child)
        element.size += child.size
    parts = frozenset(child.kind for child in element.children)
    classes = "".join(c for c in element.attributes.get("class", "") if not c.isdigit())
    element.kind = hash((element.tag, classes, frozenset(element.attributes), parts))


@dataclass
class _Outline:
    """Writes elements as lines. In a large parent, it omits children smaller than `least`."""

    redact: Redactor
    samples: int
    least: int

    def children(self, parent: _Element, depth: int, name: str) -> list[str]:
        alike: dict[object, list[_Element]] = {}
        for at, child in enumerate(parent.children):
            # A row's cells look alike, but each has a meaning of its own.
            is_cell = child.tag in ("td", "th") and at < 20
            alike.setdefault(at if is_cell else child.kind, []).append(child)
        sizes = {key: sum(each.size for each in group) for key, group in alike.items()}
        is_part = parent.size < self.least * 8
        largest = sorted(sizes, key=lambda key: -sizes[key])[: max(self.samples, 20 * is_part)]
        lines, margin = [], " " * depth
        kept = [key for key in alike if key in largest and (is_part or sizes[key] >= self.least)]
        for key in kept:
            first, *others = alike[key]
            lines += self._element(first, depth, name)
            lines += [f"{margin}<!-- {len(others):,} more like that -->"] * bool(others)
        if left_out := sum(len(alike[key]) for key in alike.keys() - {*kept}):
            lines.append(f"{margin}<!-- {left_out:,} other elements -->")
        return lines

    def _element(self, element: _Element, depth: int, outer: str) -> list[str]:
        attributes = element.attributes
        names = [element.tag, element.heading, *map(attributes.get, ("name", "key", "id", "type"))]
        name = max([outer, *filter(None, names)], key=level)
        shown = "".join(
            f' {cut(key, 40)}="{self._value(value, max(key, name, key=level), key in _STRUCTURAL)}"'
            for key, value in [*attributes.items()][:_ATTRIBUTES_SHOWN]
        )
        tag = cut(element.tag, 40)
        start = f"{' ' * depth}<{tag}{shown}>{self._value(element.text, name)}"
        if not element.children:
            return [start + f"</{tag}>" * (tag not in _WITHOUT_END)]
        return [start, *self.children(element, depth + 1, name)]

    def _value(self, text: str, name: str, is_structural: bool = False) -> str:
        if not (text := " ".join(text.split())):
            return ""
        if not is_structural and self.redact.hides(text, name):
            return MASK
        text = self.redact(text[:4000])
        return text if len(text) <= _TEXT_SHOWN else f"{text[:_TEXT_SHOWN]}..."
