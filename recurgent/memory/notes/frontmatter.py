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

_OPENING = re.compile(r"(?:[ \t]*\n)*+---[^\S\n]*\n")
_BLOCK = re.compile(rf"{_OPENING.pattern}(.*?)^---[^\S\n]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY_LINE = re.compile(r"^[\w-]+:(?:\s|$)", re.MULTILINE)
# People type these where YAML takes only spaces: tabs as an indent, and no-break spaces.
_OTHER_SPACE = re.compile(r"^[\t\xa0]+|(?<=[:-])\xa0", re.MULTILINE)
_TAGS_ENTRY = re.compile(r"^tags?:.*(?:\n[ -].*)*", re.MULTILINE | re.IGNORECASE)
# This stands in for the `#` of a tag while YAML is parsed, which would take it for a comment.
_HASH = "\ue023"
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
# A template's `{{date}}` and a `[[link]]` without quotes are text, though YAML sees collections.
_UNQUOTED_TEXT = re.compile(r"""\{\{[^{}\n]*\}\}|\[\[(?![-\d., ]*\]|["'])[^\[\]\n]+\]\]""")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Place(NamedTuple):
    """Where a top-level key stands in the YAML."""

    line: int
    #: The columns of a value that is a scalar on its key's line.
    columns: tuple[int, int] | None


class Scalar(NamedTuple):
    """Where a text stands in the YAML, with its quotes if it has any."""

    #: The dotted key that it is under.
    key: str
    start: int
    end: int


@dataclass(frozen=True)
class FrontMatter:
    """A note's front matter: its values, and where they stand in the text."""

    values: dict[str, Any] = field(default_factory=dict)
    #: Where the YAML starts and stops, and where the closing fence ends; all 0 without a block.
    start: int = 0
    stop: int = 0
    end: int = 0
    #: The block was meant as front matter but is not YAML, so it is read as part of the body.
    broken: bool = False
    places: dict[str, _Place] = field(default_factory=dict)
    #: The texts that hold a `[`, and so may hold links.
    bracketed: list[Scalar] = field(default_factory=list)
    #: What could not be read as its author meant it, with the line.
    problem: str | None = None

    def spelling(self, key: str) -> str:
        """The key as this note writes it, such as `Tags` for `tags`."""
        if key in self.values:
            return key
        return next((each for each in self.values if each.lower() == key.lower()), key)

    def get(self, key: str) -> Any:
        return self.values.get(self.spelling(key))

    def body(self, text: str) -> str:
        return text[self.end :].lstrip("\n") if self.end and not self.broken else text


def parse(text: str) -> FrontMatter:
    if not (block := _BLOCK.match(text)):
        if (opening := _OPENING.match(text)) and _KEY_LINE.match(text, opening.end()):
            return FrontMatter(problem=_problem(text, opening.end() - 1, "has no closing `---`"))
        return FrontMatter()
    reader, (start, stop) = _Reader(block[1]), block.span(1)
    try:
        values = reader.document()
    except (yaml.YAMLError, ValueError) as error:
        if not _KEY_LINE.search(block[1]):
            return FrontMatter()  # Prose between two rules.
        advice = "is not YAML, so none of its keys are read. Put such a value in quotes"
        problem = _problem(text, start + reader.offset_of(error), advice)
        return FrontMatter({}, start, stop, block.end(), broken=True, problem=problem)
    repeated = reader.repeated and _problem(text, start + reader.repeated, "repeats a key")
    return FrontMatter(
        values, start, stop, block.end(), False, reader.places, reader.bracketed, repeated or None
    )


def _problem(text: str, at: int, fault: str) -> str:
    line = text[: text.find("\n", at)].rpartition("\n")[2]
    number = text.count("\n", 0, at) + 1
    return f"At line {number}, `{line.strip()[:100]}`, the front matter {fault}."


def block_of(values: Mapping[str, Any]) -> str:
    block = f"---\n{_dump(values)}---\n"
    if parse(block).broken:
        raise UsageError(f"Metadata may be {DEPTH_LIMIT} deep and hold {VALUE_LIMIT:,} values.")
    return block


def setting(text: str, values: Mapping[str, Any]) -> list[Splice]:
    """What gives `text` these keys, and leaves the others, comments included, as they are."""
    front, values = parse(text), parse(block_of(values)).values if values else {}
    changed = {
        front.spelling(key): new for key, new in values.items() if repr(front.get(key)) != repr(new)
    }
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
    """The tags in a list, in a string with commas, or in a string that holds a JSON array."""
    items = (item.strip("[]\"' ").lstrip("#") for item in spelled(value).split(","))
    return [*dict.fromkeys(filter(None, items))]


def tags_in(front: FrontMatter) -> list[str]:
    """A note's tags as people type them, which may be with spaces between them."""
    given = front.get("tags") or front.get("tag")
    tags = tags_of(re.sub(r"\s+#", ",", spelled(given)))
    if isinstance(given, str) and "," not in given:
        # `studio firing` is two tags in Obsidian and one in Basic Memory, so both find it.
        tags += [word for tag in tags for word in tag.split() if word != tag]
    return tags


def aliases_of(front: FrontMatter) -> list[str]:
    """Obsidian's further names for a note. Older vaults have `alias`, and strings with commas."""
    given = front.get("aliases") or front.get("alias")
    items = given if isinstance(given, list) else spelled(given).split(",")
    return [name for item in items if (name := " ".join(spelled(item).split()))]


class _Dumper(yaml.SafeDumper):
    """Writes YAML with no aliases, and with each text on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A text stays on one line, so that no part of it can be taken for the closing fence.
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
        self.bracketed: list[Scalar] = []
        #: The offset of a key that stands twice, or 0.
        self.repeated = 0
        # Each replacement keeps the length, so that offsets hold for the text as it was written.
        if "\t" in source or "\xa0" in source:
            source = _OTHER_SPACE.sub(lambda gap: " " * len(gap[0]), source)
        if "#" in source:
            source = _TAGS_ENTRY.sub(lambda tags: re.sub(r"#(?=[^\s#])", _HASH, tags[0]), source)
        self._source = source
        self._line_starts = [*itertools.accumulate(map(len, source.splitlines(True)), initial=0)]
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

    def offset_of(self, error: Exception) -> int:
        """Where the fault begins. YAML notices an open quote or bracket only further down."""
        marks = ["problem_mark"]
        if "block" not in (getattr(error, "context", None) or "block"):
            marks.insert(0, "context_mark")
        mark = next(filter(None, (getattr(error, name, None) for name in marks)), None)
        return min(self._offset(mark), len(self._source) - 1) if mark else 0

    def _offset(self, mark: Any) -> int:
        return int(self._line_starts[min(mark.line, len(self._line_starts) - 1)] + mark.column)

    def _value(self, event: Any, depth: int, under: str = "") -> Any:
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
            text = event.value.replace(_HASH, "#")
            value = text if event.style or event.tag else _typed(text)
            if under and "[" in text:
                span = map(self._offset, (event.start_mark, event.end_mark))
                self.bracketed.append(Scalar(under, *span))
        else:
            if isinstance(event, yaml.SequenceStartEvent):
                value = [self._value(item, depth + 1, under) for item in self._members()]
            else:
                value = dict(self._pair(key, depth, under) for key in self._members())
            if depth and (
                found := _UNQUOTED_TEXT.match(self._source, self._offset(event.start_mark))
            ):
                value = found[0]
                self.bracketed.append(Scalar(under, *found.span()))
        if event.anchor:
            # Length counts too, or a few aliases of a long text would fill memory.
            self._anchors[event.anchor] = value, self._count - before + len(str(value)) // 10
        return value

    def _members(self) -> Iterator[Any]:
        return itertools.takewhile(
            lambda event: not isinstance(event, yaml.CollectionEndEvent), self._events
        )

    def _pair(self, key: Any, depth: int, under: str) -> tuple[str, Any]:
        name = spelled(self._value(key, depth + 1))
        name, event = getattr(key, "value", name), next(self._events)
        if depth == 0:
            line, start, end = key.start_mark.line, event.start_mark, event.end_mark
            inline = getattr(event, "value", "") and line == start.line == end.line
            if name in self.places:
                self.repeated = self._offset(key.start_mark)
            self.places[name] = _Place(line, (start.column, end.column) if inline else None)
        return name, self._value(event, depth + 1, f"{under}.{name}" if under else name)


def _typed(text: str) -> Any:
    """A number only if it would be written back the same: `1.10`, `007` and dates stay text."""
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[1] else int(text)
        return value if repr(value) == text else text
    return _WORDS.get(text, text)
