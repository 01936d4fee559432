"""Markdown files of `### ` entries, changed line by line so that all else stays as it was."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ...errors import UsageError
from ...storage.changes import change
from ...storage.encoding import decode_losslessly, encode_like, readable
from ...storage.files import rewrite

FILE_LIMIT = 16 * 2**20

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# A byte-order mark is left in mid-file when one file is appended to another.
_TITLE = re.compile(r"\ufeff? {0,3}###(?!#)(.*)")
_HEADING = re.compile(rf"\ufeff?#{{1,2}}\s|{_TITLE.pattern}")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_REMARK = re.compile(
    r"(?i)tags:|scope: *(?:on-demand|always) *$"
    r"|\s*<!--\s*(?:success|failure|(?:suggested_)?enforcement|block_message)\s*:.*-->\s*$"
)
_COUNT = re.compile(r"(success|failure)\s*:\s*(\d{1,18})\b")


class Entry(NamedTuple):
    """One fact or lesson, from its `### ` heading to the next heading."""

    title: str
    body: str
    tags: tuple[str, ...] = ()
    successes: int = 0
    failures: int = 0
    #: The first and last line, from 1, without the blank lines that follow.
    span: tuple[int, int] = (0, 0)
    #: The line of its counters, from 1, or 0.
    counted_at: int = 0

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.body}".rstrip()

    @property
    def confidence(self) -> float:
        return self.successes / (self.successes + self.failures + 1)


def parse(text: str) -> list[Entry]:
    lines = _bare_lines(text)
    fenced = _fenced(lines)
    starts = [n for n, line in enumerate(lines) if _HEADING.match(line) and n not in fenced]
    return [
        _entry(lines, range(start, end), fenced)
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False)
        if _title(lines[start])
    ]


def written(title: str, body: str, tags: tuple[str, ...] = ()) -> list[str]:
    """An entry's lines. Those of the body that would be read as structure get a backslash."""
    lines = _bare_lines(body)
    fenced = _fenced(lines)
    kept = [
        f"\\{line}" if n not in fenced and _is_structure(line) else line
        for n, line in enumerate(lines)
    ]
    return [f"### {title}", *kept, *([f"tags: {', '.join(tags)}"] if tags else [])]


def _title(line: str) -> str:
    return found[1].strip() if (found := _TITLE.match(line)) else ""


def _bare_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in _LINE.findall(text)]


def _is_structure(line: str) -> bool:
    return any(pattern.match(line.lstrip("\\")) for pattern in (_HEADING, _FENCE, _REMARK))


def _fenced(lines: list[str]) -> set[int]:
    """The lines of code blocks. A fence that is never closed opens none."""
    fences = [
        (n, found[1], found[2]) for n, line in enumerate(lines) if (found := _FENCE.match(line))
    ]
    longest: dict[str, int] = {}
    closable = set()
    for n, marks, rest in reversed(fences):
        if longest.get(marks[0], 0) >= len(marks):
            closable.add(n)
        elif not rest.strip():
            longest[marks[0]] = len(marks)
    inside: set[int] = set()
    start, opening = 0, ""
    for n, marks, rest in fences:
        if not opening and n in closable:
            start, opening = n, marks
        elif opening and marks.startswith(opening) and not rest.strip():
            inside.update(range(start, n + 1))
            opening = ""
    return inside


def _entry(lines: list[str], place: range, fenced: set[int]) -> Entry:
    last = next(n for n in reversed(place) if lines[n].strip())
    entry = Entry(_title(lines[place.start]), "", span=(place.start + 1, last + 1))
    body = []
    for n in range(place.start + 1, last + 1):
        line = lines[n]
        if n in fenced:
            body.append(line)
        elif not _REMARK.match(line):
            body.append(line.removeprefix("\\") if _is_structure(line) else line)
        elif line.lower().startswith("tags:"):
            entry = entry._replace(tags=tuple(filter(None, map(str.strip, line[5:].split(",")))))
        elif len(counts := dict(_COUNT.findall(line.lower()))) == 2 and "block_message" not in line:
            successes, failures = int(counts["success"]), int(counts["failure"])
            entry = entry._replace(successes=successes, failures=failures, counted_at=n + 1)
    return entry._replace(body="\n".join(body).strip("\n").rstrip())


class Document:
    """A file of entries. Hold the folder's lock from making this until `save` has returned."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                data = file.read(FILE_LIMIT + 1)
            if len(data) > FILE_LIMIT:
                raise ValueError(f"it is larger than {FILE_LIMIT:,} bytes")
            text = decode_losslessly(data)
        except (FileNotFoundError, NotADirectoryError):
            data, text = b"", ""
        except (OSError, ValueError) as error:
            raise UsageError(f"{path} cannot be read: {error}. Correct or move it.") from error
        self._saved = data
        self._lines: list[str] = _LINE.findall(text)
        self._newline = end[0] if (end := re.search(r"\r\n|\r|\n", text)) else "\n"

    @property
    def text(self) -> str:
        return readable("".join(self._lines))

    def entries(self) -> list[Entry]:
        return parse(self.text)

    def lines_of(self, entry: Entry) -> list[str]:
        return _bare_lines(readable("".join(self._lines[entry.span[0] - 1 : entry.span[1]])))

    def add(self, lines: list[str]) -> None:
        if not self._lines:
            self._put(0, 0, [f"# {self.path.name}"])
        before, end = len(self.entries()), len(self._lines)
        self._put(end, end, [""] * bool(self._lines[-1].strip()) + lines)
        if len(self.entries()) != before + 1:
            raise UsageError(f"{self.path} has a code fence that is never closed. Close it first.")

    def remove(self, entry: Entry) -> None:
        """Later entries move up, so remove several from last to first."""
        first, last = entry.span
        while last < len(self._lines) and not self._lines[last].strip():
            last += 1
        self._put(first - 1, last, [])

    def count(self, entry: Entry, successes: int, failures: int) -> None:
        """Later entries may move, so change several from last to first."""
        line = [f"<!-- success: {successes} / failure: {failures} -->"] * bool(successes + failures)
        if entry.counted_at:
            self._put(entry.counted_at - 1, entry.counted_at, line)
        else:
            self._put(entry.span[1], entry.span[1], line)

    def save(self, unless_empty: bool = False) -> None:
        """With `unless_empty`, a file that is left with only its name is deleted."""
        try:
            if unless_empty and self.text.strip() in ("", f"# {self.path.name}"):
                self.path.unlink(missing_ok=True)
            elif (data := encode_like(self._saved, "".join(self._lines))) != self._saved:
                self._write(data)
        except OSError as error:
            raise UsageError(f"{self.path} cannot be written: {error.strerror}.") from error

    def _write(self, data: bytes) -> None:
        if len(data) > FILE_LIMIT:
            raise UsageError(f"{self.path} would pass {FILE_LIMIT:,} bytes. Remove some entries.")
        if self._saved:
            change(self.path, self._saved, data)
        else:
            rewrite(self.path, data)
        self._saved = data

    def _put(self, start: int, end: int, lines: list[str]) -> None:
        if lines and start and not self._lines[start - 1].endswith(("\r", "\n")):
            self._lines[start - 1] += self._newline
        self._lines[start:end] = [line + self._newline for line in lines]
