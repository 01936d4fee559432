"""The programs of one role, method, shape and contract, and the files that hold them.

add-1a2b3c4d.py           the program; `.2.py` and so on serve other states or arguments
add-1a2b3c4d.json         the record: what each needs, its earlier versions, taught examples
add-1a2b3c4d.calls.json   earlier calls, which a repair must reproduce
"""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import json
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import InvalidCodeError, UsageError
from ..notices import notice, notice_once
from ..storage.folders import Folder, MemoryFolder
from . import program as programs
from . import records
from .program import Program
from .records import Calls, Entry, Example, Record, Version
from .records import Key as Key

CALLS_KEPT = 24
PINNED_LIMIT = 32
# Past this many successful calls a process stops looking for new ones to keep.
_CALLS_WATCHED = 200
_TRUSTED_SECONDS = 0.1

Content = TypeVar("Content")


@dataclass
class StoredProgram:
    """A program as the store has it, with the conditions under which it serves a call."""

    program: Program
    entry: Entry
    file: str
    stamp: Hashable
    needs: list[str]
    only_for: dict[str, str]
    #: Whether this code has passed the examples that there are now.
    is_verified: bool
    #: How many more calls this process will consider recording.
    calls_to_watch: int = _CALLS_WATCHED
    questions_seen: set[str] = dataclasses.field(default_factory=set)

    @property
    def is_edited(self) -> bool:
        return self.program.id != self.entry.current.written


class MethodStore:
    """Reads and changes the files of one `Key`, safely between threads and processes."""

    def __init__(self, folder: Folder, stem: str, key: Key) -> None:
        self.folder, self.stem, self.key = folder, stem, key
        self.record = self._blank()
        self._stored: list[StoredProgram] = []
        self._stamps: list[tuple[str, Hashable]] = [("", "never read")]
        self.damaged: list[str] = []
        self._trusted_until = 0.0
        self._lock = threading.RLock()

    def recent_programs(self) -> list[StoredProgram]:
        """The programs as they were at most a tenth of a second ago, which spares a `stat`."""
        return self._stored if time.monotonic() < self._trusted_until else self.programs()

    def is_current(self, stored: StoredProgram) -> bool:
        return self.folder.stamp(stored.file) == stored.stamp

    def programs(self) -> list[StoredProgram]:
        """The programs as their files are now, those with the most conditions first."""
        self._trusted_until = time.monotonic() + _TRUSTED_SECONDS
        for name, stamp in self._stamps:
            if self.folder.stamp(name) != stamp:
                with self._lock:
                    self._load()
                break
        return self._stored

    def file(self, slot: int) -> str:
        return f"{self.stem}.py" if slot == 1 else f"{self.stem}.{slot}.py"

    def keep(
        self,
        program: Program,
        version: Version,
        examples: list[Example],
        owner: dict[str, Any],
        replacing: StoredProgram | None,
    ) -> StoredProgram | None:
        with self._changing() as record:
            entry = self._entry_for(version, replacing)
            if entry is None:
                entry = Entry(self._free_slot(), version)
                record.programs.append(entry)
            else:
                self._retire(entry)
            entry.current, entry.examples, record.owner = version, examples, owner
            entry.verified = self._verification(program)
            self._save(entry, program.code)
        return next((stored for stored in self._stored if stored.program.id == program.id), None)

    def mark_verified(self, stored: StoredProgram, examples: list[Example]) -> None:
        with self._changing() as record:
            for entry in record.programs:
                if entry.slot == stored.entry.slot:
                    entry.verified, entry.examples = self._verification(stored.program), examples
            self._save()

    def teach(self, example: Example) -> None:
        self.programs()
        if example in self.record.taught:
            return
        with self._changing() as record:
            record.taught = [e for e in record.taught if e.question != example.question]
            record.taught.append(example)
            self._save()

    def roll_back(self, slot: int) -> None:
        """Bring the previous version back. The current one is kept, as the oldest."""
        with self._changing() as record:
            [entry] = [entry for entry in record.programs if entry.slot == slot]
            previous = entry.earlier.pop()
            history, entry.earlier = entry.earlier, []
            self._retire(entry)
            entry.earlier += history
            entry.current, entry.verified = dataclasses.replace(previous, code=None), ""
            self._save(entry, previous.code or "")
            self._write_calls(slot, lambda calls: [])

    def forget(self) -> None:
        with self._changing() as record:
            code_files = [self.file(entry.slot) for entry in record.programs]
            for name in (*code_files, self._calls_file, self._record_file):
                self.folder.remove(name)

    def calls(self, slot: int) -> list[Example]:
        return (self._read(self._calls_file, Calls) or Calls()).calls.get(str(slot), [])

    def add_calls(
        self, stored: StoredProgram, examples: list[Example], forced_repair: bool = False
    ) -> None:
        """The first calls are kept, and beyond them the latest that each forced a repair."""

        def extended(calls: list[Example]) -> list[Example]:
            merged = [*({e.question: e for e in [*calls, *examples]}).values()]
            stored.questions_seen.update(example.question for example in merged)
            if len(merged) >= CALLS_KEPT:
                stored.calls_to_watch = 0
            if not forced_repair:
                return merged[: max(CALLS_KEPT, len(calls))]
            return merged[:CALLS_KEPT] + merged[CALLS_KEPT:][-CALLS_KEPT:]

        # Recorded calls only guard later repairs, so a read-only or newer store goes without.
        with contextlib.suppress(OSError, UsageError), self._lock, self.folder.locked():
            self._write_calls(stored.entry.slot, extended)

    def drop_calls(self, slot: int) -> None:
        with self._changing():
            self._write_calls(slot, lambda calls: [])

    @property
    def _record_file(self) -> str:
        return f"{self.stem}.json"

    @property
    def _calls_file(self) -> str:
        return f"{self.stem}.calls.json"

    def _blank(self) -> Record:
        role, method, positional, keywords, contract = self.key
        return Record(role, method, positional, list(keywords), json.loads(contract))

    def _verification(self, program: Program) -> str:
        return records.pin([program.id, *map(dataclasses.asdict, self.record.taught)])

    def _load(self) -> None:
        stamps, found = [(self._record_file, self.folder.stamp(self._record_file))], []
        self.damaged = []
        self.record = self._read(self._record_file, Record) or self._blank()
        for entry in self.record.programs:
            stamps.append((self.file(entry.slot), self.folder.stamp(self.file(entry.slot))))
            if stored := self._read_program(entry, *stamps[-1]):
                found.append(stored)
        found.sort(key=lambda stored: (-len(stored.only_for), -len(stored.needs)))
        self._stored, self._stamps = found, stamps

    def _read(self, name: str, kind: type[Content]) -> Content | None:
        try:
            text = self.folder.read(name)
            return None if text is None else records.load(kind, text, self.folder.where(name))
        except PermissionError:
            if kind is Calls:  # Recorded calls are private, and may be another user's.
                return None
            raise UsageError(f"{self.folder.where(name)} may not be read by this user.") from None
        except (OSError, ValueError, RecursionError) as error:
            self._report(name, error)
            return None

    def _read_program(self, entry: Entry, file: str, stamp: Hashable) -> StoredProgram | None:
        try:
            code = self.folder.read(file)
            if code is None:
                return None
            program = programs.check(code, self.key.method)
            ignored = {*map(str, program.ignored((self.key.positional, self.key.keywords)))}
        except (OSError, ValueError, InvalidCodeError) as error:
            self._report(file, error)
            return None
        # An edit by hand may have dropped what the model's version relied on.
        needs = [key for key in entry.current.needs if key in program.state_read]
        only_for = {slot: pin for slot, pin in entry.current.only_for.items() if slot in ignored}
        is_verified = entry.verified == self._verification(program)
        return StoredProgram(program, entry, file, stamp, needs, only_for, is_verified)

    def _report(self, name: str, error: Exception) -> None:
        self.damaged.append(name)
        notice_once(f"{self.folder.where(name)} is damaged and will not be used: {error}")

    def _set_damage_aside(self) -> None:
        while self.damaged:
            name = self.damaged.pop()
            if self.folder.stamp(name) is not None:
                aside = f"{name}.damaged-{time.time_ns()}"
                self.folder.rename(name, aside)
                notice(f"set aside as {self.folder.where(aside)}")

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Record]:
        """The latest record, with every other writer kept out."""
        with self._lock, contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self.folder.locked())
                self._load()
                self._read(self._calls_file, Calls)  # This refuses a newer format in time.
                self._set_damage_aside()
            except OSError as error:
                self.move_to_memory(error)
            try:
                yield self.record
            finally:
                self._load()

    def move_to_memory(self, reason: OSError | None = None) -> None:
        """Go on with a copy. A store that cannot be written must not fail a call that worked."""
        if isinstance(self.folder, MemoryFolder):
            return
        if reason:
            notice_once(
                f"{self.folder.root} cannot be written ({reason.strerror or reason}), "
                "so new programs last only as long as this process"
            )
        memory = MemoryFolder()
        self.programs()
        memory.write(self._record_file, records.dump(self.record))
        for stored in self._stored:
            memory.write(self.file(stored.entry.slot), stored.program.code)
        self.folder = memory

    def _save(self, entry: Entry | None = None, code: str = "") -> None:
        # The record goes first: it has the old code, should the process die in between.
        contents = {self._record_file: records.dump(self.record)}
        contents |= {self.file(entry.slot): code} if entry else {}
        try:
            for name, text in contents.items():
                self.folder.write(name, text)
        except OSError as error:
            self.move_to_memory(error)
            for name, text in contents.items():
                self.folder.write(name, text)

    def _write_calls(self, slot: int, change: Callable[[list[Example]], list[Example]]) -> None:
        content = self._read(self._calls_file, Calls) or Calls()
        if self._calls_file in self.damaged:
            self.damaged = [self._calls_file]
            self._set_damage_aside()
        before = content.calls.get(str(slot), [])
        if (after := change(before)) != before:
            content.calls[str(slot)] = after
            self.folder.write(self._calls_file, records.dump(content), private=True)

    def _entry_for(self, version: Version, replacing: StoredProgram | None) -> Entry | None:
        """The entry that a new version takes over, if it is not to have one of its own."""
        entries = self.record.programs
        if replacing and version.only_for in ({}, replacing.only_for):
            return next((entry for entry in entries if entry.slot == replacing.entry.slot), None)
        in_use = {stored.entry.slot for stored in self._stored}
        for entry in entries:
            same = (entry.current.needs, entry.current.only_for) == (
                version.needs,
                version.only_for,
            )
            if same or entry.slot not in in_use:
                return entry
        pinned = [entry for entry in entries if entry.current.only_for]
        if version.only_for and len(pinned) >= PINNED_LIMIT:
            oldest = min(pinned, key=lambda entry: entry.current.created)
            entries.remove(oldest)
            self.folder.remove(self.file(oldest.slot))
        return None

    def _free_slot(self) -> int:
        slot, used = 1, {entry.slot for entry in self.record.programs}
        # A file that no record names may be someone's work, so it is never overwritten.
        while slot in used or self.folder.stamp(self.file(slot)) is not None:
            slot += 1
        return slot

    def _retire(self, entry: Entry) -> None:
        if code := self.folder.read(self.file(entry.slot)):
            entry.earlier.append(dataclasses.replace(entry.current, code=code))


def new_version(
    program: Program, needs: list[str], only_for: dict[str, str], model: str
) -> Version:
    created = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return Version(needs, only_for, model, created, program.id)
