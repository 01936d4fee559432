"""The YAML block that opens a note. It is read as it was written, and changed a key at a time."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from ...errors import UsageError
from .saved import Splice, clean

DEPTH_LIMIT, VALUE_LIMIT = 32, 100_000

_BLOCK = re.compile(r"(?:[ \t]*\n)*+---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY_LINE = re.compile(r"^[\w-]+:(?: |$)", re.MULTILINE)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
# A template's `{{date}}`, which to YAML is a mapping whose key is a mapping.
_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Place(NamedTuple):
    line: int
    #: The columns of a value that is a scalar on its key's line.
    columns: tuple[int, int] | None


@dataclass(frozen=True)
class FrontMatter:
    values: dict[str, Any] = field(default_factory=dict)
    #: Where the YAML starts and stops, and where the closing fence ends; all 0 without a block.
    start: int = 0
    stop: int = 0
    end: int = 0
    #: The block was meant as front matter but is not YAML, so it is read as part of the body.
    broken: bool = False
    places: dict[str, _Place] = field(default_factory=dict)

    def body(self, text: str) -> str:
        return text[self.end :].lstrip("\n") if self.end and not self.broken else text


def parse(text: str) -> FrontMatter:
    if not (block := _BLOCK.match(text)):
        return FrontMatter()
    try:
        reader = _Reader(block[1])
        return FrontMatter(reader.document(), *block.span(1), block.end(), places=reader.places)
    except (yaml.YAMLError, ValueError):
        if _KEY_LINE.search(block[1]):
            return FrontMatter({}, *block.span(1), block.end(), broken=True)
        return FrontMatter()  # Prose between two rules.


def block_of(values: Mapping[str, Any]) -> str:
    block = f"---\n{_dump(values)}---\n"
    if parse(block).broken:
        raise UsageError(f"Metadata may be {DEPTH_LIMIT} deep and hold {VALUE_LIMIT:,} values.")
    return block


def setting(text: str, values: Mapping[str, Any]) -> list[Splice]:
    """What gives `text` these keys, and leaves the others, comments included, as they are."""
    front, values = parse(text), parse(block_of(values)).values if values else {}
    changed = {key: new for key, new in values.items() if repr(front.values.get(key)) != repr(new)}
    if not changed:
        return []
    if not front.end:
        return [Splice(0, 0, block_of(changed) + "\n")]
    lines = text[front.start : front.stop].splitlines(keepends=True)
    offsets = [*itertools.accumulate(map(len, lines), initial=front.start)]
    splices = []
    for key, (first, columns) in front.places.items():
        if key not in changed:
            continue
        written = _dump({key: changed[key]})
        if columns and written.count("\n") == 1 and written.startswith(f"{key}: "):
            start, end = (offsets[first] + column for column in columns)
            splices.append(Splice(start, end, written[len(key) + 2 : -1]))
            continue
        last = min((at.line for at in front.places.values() if at.line > first), default=len(lines))
        while last > first + 1 and lines[last - 1].startswith(("#", "\n")):
            last -= 1
        splices.append(Splice(offsets[first], offsets[last], written))
    if new := {key: value for key, value in changed.items() if key not in front.places}:
        splices.append(Splice(front.stop, front.stop, _dump(new)))
    splices.sort()
    for start, end, written in reversed(splices):
        text = text[:start] + written + text[end:]
    if front.broken or parse(text).values != front.values | changed:
        raise UsageError(
            "The note's front matter is not plain YAML, so its keys cannot be set safely. "
            "Change it with the find_replace operation."
        )
    return splices


def spelled(value: Any) -> str:
    """A value as text, such as a title that looks like a number."""
    if isinstance(value, list):
        return ", ".join(map(spelled, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def tags_of(value: Any) -> list[str]:
    """From a list, a string with commas, or a JSON array in a string."""
    items = (item.strip("[]\"' ").lstrip("#") for item in spelled(value).split(","))
    return [*dict.fromkeys(filter(None, items))]


def aliases_of(values: Mapping[str, Any]) -> list[str]:
    """Obsidian's further names for a note. Older vaults have `alias`, and strings with commas."""
    given = values.get("aliases") or values.get("alias")
    items = given if isinstance(given, list) else spelled(given).split(",")
    return [name for item in items if (name := " ".join(spelled(item).split()))]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # On one line, so that no line of a value can be taken for the closing fence.
        style = None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", clean(data), style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(values: Mapping[str, Any]) -> str:
    try:
        return yaml.dump(
            dict(values), Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30
        )
    except (yaml.YAMLError, RecursionError):
        raise UsageError("Metadata may hold text, numbers, lists and mappings.") from None


class _Reader:
    """Builds values from the parser's events: YAML's own loaders turn `10:30` into 630."""

    def __init__(self, source: str) -> None:
        self.places: dict[str, _Place] = {}
        self._lines = source.splitlines()
        self._events: Iterator[Any] = yaml.parse(source, _Loader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0

    def document(self) -> dict[str, Any]:
        _stream, opening = next(self._events), next(self._events)
        if isinstance(opening, yaml.StreamEndEvent):
            return {}
        values = self._value(next(self._events), 0)
        if not isinstance(values, dict) or len([*itertools.islice(self._events, 3)]) > 2:
            raise ValueError("not one mapping")
        return values

    def _value(self, event: Any, depth: int) -> Any:
        before = self._count
        self._count += 1
        if depth > DEPTH_LIMIT or self._count > VALUE_LIMIT:
            raise ValueError("too large")
        if isinstance(event, yaml.AliasEvent):
            value, size = self._anchors.get(str(event.anchor), (None, VALUE_LIMIT))
            self._count += size
            if self._count > VALUE_LIMIT:
                raise ValueError("an unknown alias, or too large")
            return value
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _typed(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = dict(self._pair(key, depth) for key in self._members())
            start = event.start_mark
            if depth and (slot := _PLACEHOLDER.match(self._lines[start.line], start.column)):
                value = slot[0]
        if event.anchor:
            # By length as well as by count, or a few aliases of a long text would fill memory.
            self._anchors[event.anchor] = value, self._count - before + len(str(value)) // 10
        return value

    def _members(self) -> Iterator[Any]:
        return itertools.takewhile(
            lambda event: not isinstance(event, yaml.CollectionEndEvent), self._events
        )

    def _pair(self, key: Any, depth: int) -> tuple[str, Any]:
        name = spelled(self._value(key, depth + 1))
        name, event = getattr(key, "value", name), next(self._events)
        if depth == 0:
            line, start, end = key.start_mark.line, event.start_mark, event.end_mark
            inline = getattr(event, "value", "") and line == start.line == end.line
            self.places[name] = _Place(line, (start.column, end.column) if inline else None)
        return name, self._value(event, depth + 1)


def _typed(text: str) -> Any:
    """A number only if it would be written back the same: `1.10`, `007` and dates stay text."""
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[1] else int(text)
        return value if repr(value) == text else text
    return _WORDS.get(text, text)
