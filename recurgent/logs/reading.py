"""The call log, read a line at a time, so that its size does not matter."""

from __future__ import annotations

import codecs
import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from pydantic import Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from .. import times
from ..errors import UsageError
from ..notices import Progress
from ..runtime.call_log import FORMAT
from ..settings import Settings, default_log_path
from ..storage.journal import ROTATED_FILES
from . import raw_lines

#: One line of the log, as `contracts/log-entry.schema.json` describes it.
Entry = dict[str, Any]

_OPENING = b'{"timestamp":"'
# A line of ours names its project this early, before any text of the user's.
_PROJECT_FIELD, _HEAD = b'"runtime":"python","project":', 128

_Id = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
_Count = Annotated[int, Field(ge=0, le=10**15)]
_Amount = Annotated[float, Field(ge=0, le=10**12)]


@with_config(strict=True, extra="allow")
class _Attempt(TypedDict):
    """A failed attempt, as a line of the log must give it."""

    code: str | None
    error_type: str
    error_message: str


@with_config(strict=True, extra="allow")
class _Line(TypedDict):
    """The fields that a line must have to count as an entry."""

    timestamp: Annotated[str, Field(pattern=r"^[2-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$")]
    format: Literal[1]
    runtime: str
    project: NotRequired[str | None]
    role: str
    class_name: NotRequired[str]
    model: str
    method: str
    args: list[Any]
    kwargs: dict[Any, Any]
    result: Any
    outcome_status: Literal["ok", "error"]
    duration_ms: _Amount
    generation_attempt: _Count
    program_id: _Id | None
    trace_id: _Id
    call_id: _Id
    parent_call_id: _Id | None
    depth: _Count
    code: str | None
    model_calls: _Count
    input_tokens: _Count
    output_tokens: _Count
    usd: _Amount | None
    batch_size: NotRequired[_Count]
    new_shape_rows: NotRequired[_Count]
    error_type: NotRequired[str]
    error_message: NotRequired[str]
    failed_attempts: NotRequired[list[_Attempt]]


_validator = TypeAdapter(_Line).validator


class Source(NamedTuple):
    """A log, and the part of it that a reader is shown."""

    path: Path
    #: Whether only the lines of `project` are shown. None stands for work outside any project.
    is_narrowed: bool = False
    project: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any], all_projects: bool = False) -> Source | None:
        """The log in force, or None if logging is off. One that the user named is shown whole."""
        settings = Settings.resolve(keywords, needed=["log"])
        if settings.log is None:
            return None
        is_narrowed = not all_projects and settings.log == default_log_path()
        return cls(settings.log, is_narrowed, str(settings.project) if settings.project else None)


class Entries:
    """The calls in a log and its rotated files that pass every filter, oldest first.

    `role` and `method` match in any case, `status` is "ok", "error" or an error's type, and
    `trace` may be a prefix. Each pass reads the files anew, and restarts the counts.
    """

    STATUSES = (
        *("ok", "error", "provider", "invalid_code", "execution", "timeout", "budget_exceeded"),
        *("contract_violation", "denied", "refused", "frozen", "usage", "interrupted"),
    )

    def __init__(
        self,
        source: Source | Path,
        role: str | None = None,
        method: str | None = None,
        status: str | None = None,
        trace: str | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> None:
        self.source = source if isinstance(source, Source) else Source(source)
        self.path = self.source.path
        #: Whether a line of another project has been met.
        self.has_other_projects = False
        #: Lines met so far that are torn, foreign or too long.
        self.skipped = 0
        #: Those among them that a newer Recurgent wrote.
        self.newer = 0
        self.shows_progress = True
        given = {"role": role, "method": method, "status": status, "trace": trace}
        given_times = {"since": since, "until": until}
        #: The filters in force, as the command line spells them.
        self.filters = " ".join(f"--{k} {v}" for k, v in (given | given_times).items() if v)
        self._role, self._method, self._status, self._trace = (
            (text or "").casefold() for text in (role, method, status, trace)
        )
        if self._status not in ("", *self.STATUSES):
            raise UsageError(f"{status!r} is not a status. Use {', '.join(self.STATUSES)}.")
        self._since, self._until = _stamp(since) if since else "", _stamp(until) if until else "~"

    def __iter__(self) -> Iterator[Entry]:
        return self.scan()

    def scan(self, mentioning: str = "", newest_first: bool = False) -> Iterator[Entry]:
        """One pass over the matches. Whole lines that lack the text `mentioning` are not parsed."""
        self.skipped = self.newer = 0
        with raw_lines.opened(self.paths) as files:
            lines = raw_lines.backwards(files) if newest_first else raw_lines.forwards(files)
            total = raw_lines.size(files) // 10**6
            with Progress("megabytes of log read", total) as progress:
                lines = _reported(lines, progress) if self.shows_progress else lines
                yield from self._matches(lines, mentioning)

    def last(self, count: int) -> list[Entry]:
        """The newest matches, oldest first. It reads from the end, and no further than it must."""
        return [*itertools.islice(self.scan(newest_first=True), count)][::-1]

    def follow(self, backlog: int = 0) -> Iterator[Entry]:
        """The last `backlog` matches, then each new one as it is written. It never ends."""
        self.skipped = self.newer = 0
        with raw_lines.opened(self.paths) as files:
            tail = raw_lines.Tail(self.paths, files)
            earlier = self._matches(raw_lines.backwards(files, tail.start))
            yield from [*itertools.islice(earlier, backlog)][::-1]
        yield from self._matches(tail)

    @property
    def paths(self) -> list[Path]:
        """The files that the log may have, newest first."""
        return [self.path, *(Path(f"{self.path}.{n + 1}") for n in range(ROTATED_FILES))]

    def _matches(self, lines: Iterable[bytes], mentioning: str = "") -> Iterator[Entry]:
        needle = (mentioning or self._trace).encode(errors="replace")
        _, is_narrowed, project = self.source
        mark = _PROJECT_FIELD + (json.dumps(project).encode() if project else b'"')
        head = _HEAD + len(mark)
        for line in lines:
            # A project's lines have its mark. Outside any, the mark is that of all projects' lines.
            is_other = is_narrowed and (line.find(mark, 0, head) < 0) == bool(project)
            is_unwanted = is_other or needle not in line
            if is_unwanted and line.startswith(_OPENING) and line.endswith((b"}", b"}\n")):
                self.has_other_projects |= is_other
            elif entry := self._parse(line):
                if is_narrowed and entry.get("project") != project:
                    self.has_other_projects = True
                elif self.passes(entry):
                    yield entry

    def _parse(self, line: bytes) -> Entry | None:
        data = None
        with contextlib.suppress(ValueError, RecursionError):
            try:
                entry: Entry = _validator.validate_json(line)
            except ValidationError as error:
                if "recursion limit" in error.errors(include_input=False)[0]["msg"]:
                    raise  # No line of ours is that deep, and no reply could carry it.
                # The slower parser takes a lone surrogate, which any logged string may hold.
                data = json.loads(line.removeprefix(codecs.BOM_UTF8).decode())
                entry = _validator.validate_python(data)
            datetime.fromisoformat(entry["timestamp"])
            return entry
        self.skipped += bool(line.strip())
        if isinstance(data, dict) and "call_id" in data and isinstance(data.get("format"), int):
            self.newer += data["format"] > FORMAT
        return None

    def passes(self, entry: Entry) -> bool:
        return bool(
            self._since <= entry["timestamp"] <= self._until
            and self._role in ("", entry["role"].casefold(), entry.get("class_name", "").casefold())
            and (not self._method or entry["method"].casefold() == self._method)
            and self._status in ("", entry["outcome_status"], entry.get("error_type"))
            and entry["trace_id"].startswith(self._trace)
        )


def _reported(lines: Iterator[bytes], progress: Progress) -> Iterator[bytes]:
    done = 0
    for number, line in enumerate(lines):
        done += len(line)
        if not number % 4096:
            progress.update(done // 10**6)
        yield line


def _stamp(time: str | datetime) -> str:
    """A time in the log's own spelling, which sorts as text."""
    moment = datetime.fromtimestamp(times.moment(str(time)), UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")
