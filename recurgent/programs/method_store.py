"""The programs of one role, method, shape and contract, and the files that hold them.

add-1a2b3c4d.py     the program; `.2.py` and so on serve other states or arguments
add-1a2b3c4d.json   the record: what each serves, its earlier versions, taught examples
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import threading
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ..errors import InvalidCodeError, UsageError
from ..notices import notice, notice_once
from ..storage.folders import FILE_LIMIT, Folder, MemoryFolder
from . import held_state, kinds, records, released
from . import program as programs
from .program import Program
from .recorded_calls import RecordedCalls
from .records import Calls, Confirmed, Entry, Example, Record, Version
from .records import Key as Key

PINNED_LIMIT = 32
_TRUSTED_SECONDS = 0.1

Content = TypeVar("Content")


class Passed(NamedTuple):
    """What a program's run through its examples has shown."""

    #: The calls that the docstring's examples made.
    calls: list[Example]
    #: The taught examples by their question, each with only the state that it has needed.
    taught: dict[str, Example]


@dataclass(eq=False)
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
    #: The `kinds.quick_key` of arguments that it has been found to fit.
    fitting_types: set[Hashable] = dataclasses.field(default_factory=set)

    @property
    def is_edited(self) -> bool:
        return self.program.id != self.entry.current.written


class MethodStore:
    """Reads and changes the files of one `Key`, safely between threads and processes."""

    def __init__(self, folder: Folder, stem: str, key: Key) -> None:
        self.folder, self.stem, self.key = folder, stem, key
        #: Where the programs are read: `folder`, or the store from which a project will copy them.
        self.source = folder
        self.record, self.calls = self._blank(), RecordedCalls(self)
        self._stored: list[StoredProgram] = []
        self._stamps: list[tuple[Folder, str, Hashable]] = [(folder, "", "never read")]
        self.damaged: list[str] = []
        self._trusted_until = 0.0
        self._lock = threading.RLock()

    def recent_programs(self) -> list[StoredProgram]:
        """The programs as they were at most a tenth of a second ago, which spares a `stat`."""
        return self._stored if time.monotonic() < self._trusted_until else self.programs()

    def is_current(self, stored: StoredProgram) -> bool:
        return self.source.stamp(stored.file) == stored.stamp

    def programs(self) -> list[StoredProgram]:
        """The programs as their files are now, those with the most conditions first."""
        self._trusted_until = time.monotonic() + _TRUSTED_SECONDS
        for folder, name, stamp in self._stamps:
            if folder.stamp(name) != stamp:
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
        passed: Passed,
        owner: dict[str, Any],
        replacing: StoredProgram | None,
        for_new_state: bool = False,
    ) -> StoredProgram | None:
        """Store a program in the place of `replacing` or beside the others, unless it is there."""
        with self._changing() as record:
            record.owner = owner
            record.state_requests += for_new_state
            for each in record.programs:
                # A frozen agent reads no calls, yet must tell the programs apart by their kinds.
                if known := each.current.confirmed:
                    known.kinds = kinds.merged(known.kinds, self.calls.first_kinds(each.slot, {}))
            for stored in self._stored:
                is_candidate = not replacing or replacing.entry.slot == stored.entry.slot
                is_same_use = version.only_for in ({}, stored.only_for)
                if is_candidate and is_same_use and stored.program.is_like(program):
                    stored.entry.current = stored.entry.current.widened(version)
                    self._note_passed(entry := stored.entry, stored.program, passed)
                    self._save()
                    break
            else:
                entry = self._entry_with(version, replacing)
                self._note_passed(entry, program, passed)
                self._save(entry, program.code)
        return self._in_slot(entry.slot)

    def confirm(self, stored: StoredProgram, confirmed: Confirmed) -> None:
        """Add to what a program is confirmed for, unless it has been replaced meanwhile."""
        with self._changing():
            latest = self._in_slot(stored.entry.slot)
            if latest and latest.program.id == stored.program.id:
                latest.entry.current.confirmed = confirmed.with_(latest.entry.current.confirmed)
                self._save()

    def mark_verified(self, stored: StoredProgram, passed: Passed) -> None:
        with self._changing() as record:
            for entry in record.programs:
                if entry.slot == stored.entry.slot:
                    self._note_passed(entry, stored.program, passed)
            self._save()

    def teach(self, example: Example) -> None:
        """Add an example, given with the whole state, in place of any for the same call."""

        def is_same_call(earlier: Example) -> bool:
            state = held_state.whole(earlier).state
            again = held_state.settled(example, {*state}) if not earlier.held else example
            return again.question == dataclasses.replace(earlier, state=state, held=None).question

        read = {key for stored in self.programs() for key in stored.program.state_read}
        answer = records.pin(example.returns)
        if any(is_same_call(e) and records.pin(e.returns) == answer for e in self.record.taught):
            return
        with self._changing() as record:
            record.taught = [earlier for earlier in record.taught if not is_same_call(earlier)]
            is_on_disk = not isinstance(self.folder, MemoryFolder)
            owner = self.folder.where(self.stem)
            record.taught.append(held_state.hold(example, owner, read) if is_on_disk else example)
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
            self.calls.drop(slot)

    def forget(self) -> None:
        with self._changing() as record:
            self.calls.forget()
            names = [*(self.file(entry.slot) for entry in record.programs), self._record_file]
            for folder in filter(None, (self.folder, released.originals_of(self.folder))):
                for name in names:
                    folder.remove(name)
            if self._released():
                # An empty record stays, or the project would copy the method again.
                self.folder.write(self._record_file, records.dump(self._blank()))

    def drop_calls(self, slot: int) -> None:
        with self._changing():
            self.calls.drop(slot)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock, self.folder.locked():
            yield

    @property
    def _record_file(self) -> str:
        return f"{self.stem}.json"

    def _in_slot(self, slot: int) -> StoredProgram | None:
        return next((stored for stored in self._stored if stored.entry.slot == slot), None)

    def _blank(self) -> Record:
        role, method, positional, keywords, contract = self.key
        return Record(role, method, positional, list(keywords), json.loads(contract))

    def _verification(self, program: Program) -> str:
        return records.pin([program.id, *map(records.as_data, self.record.taught)])

    def _note_passed(self, entry: Entry, program: Program, passed: Passed) -> None:
        taught = [passed.taught.get(example.question, example) for example in self.record.taught]
        self.record.taught = [*{example.question: example for example in taught}.values()]
        entry.verified, entry.examples = self._verification(program), passed.calls

    def _load(self) -> None:
        stamps = [(self.folder, self._record_file, self.folder.stamp(self._record_file))]
        self.damaged, found = [], []
        inherited = self._released() if stamps[0][2] is None else None
        if inherited:
            self.source = inherited[0]
            self.record = released.without_state(inherited[1], self.source.where(self._record_file))
            stamps.append((self.source, self._record_file, self.source.stamp(self._record_file)))
        else:
            self.source = self.folder
            self.record = self.read(self._record_file, Record) or self._blank()
        for entry in self.record.programs:
            stamps.append((self.source, file := self.file(entry.slot), self.source.stamp(file)))
            if stored := self._read_program(entry, *stamps[-1][1:]):
                found.append(stored)
        found.sort(key=lambda stored: (-len(stored.only_for), -len(stored.needs)))
        self._stored, self._stamps = found, stamps

    def _released(self) -> tuple[Folder, Record] | None:
        for folder in released.folders(self.folder):
            if record := released.read(folder, self._record_file):
                return folder, record
        return None

    def _upgrade(self) -> None:
        """Make the files of format 1 ready to be changed. The record is written last."""
        target = released.originals_of(self.folder) if self.source is self.folder else self.folder
        if target and self.record.format == 1:
            for stored in self._stored:
                target.write(stored.file, stored.program.code)
            is_copy = target is self.folder
            text = records.dump(self.record) if is_copy else self.folder.read(self._record_file)
            target.write(self._record_file, text or "")
            self._load()

    def read(self, name: str, kind: type[Content], limit: int = FILE_LIMIT) -> Content | None:
        """The content of a JSON file, or None if there is none or it is damaged."""
        try:
            text = self.folder.read(name, limit)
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
            code = self.source.read(file)
            if code is None:
                return None
            program = programs.check(code, self.key.method)
            ignored = {*map(str, program.ignored((self.key.positional, self.key.keywords)))}
        except (OSError, ValueError, InvalidCodeError) as error:
            self._report(file, error)
            return None
        # An edit by hand may have dropped what the model's version relied on.
        needs = [key for key in entry.current.needs if key in program.state_read]
        only_for, is_edited = entry.current.only_for, program.id != entry.current.written
        only_for = {slot: pin for slot, pin in only_for.items() if slot in ignored or not is_edited}
        is_verified = entry.verified == self._verification(program)
        return StoredProgram(program, entry, file, stamp, needs, only_for, is_verified)

    def _report(self, name: str, error: Exception) -> None:
        self.damaged.append(name)
        notice_once(f"{self.folder.where(name)} is damaged and will not be used: {error}")

    def set_damage_aside(self, only: str | None = None) -> None:
        for name in [name for name in self.damaged if only in (None, name)]:
            self.damaged.remove(name)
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
                self.read(self.calls.file, Calls)  # This refuses a newer format in time.
                self.set_damage_aside()
                self._upgrade()
            except OSError as error:
                self.move_to_memory(error)
            taught = [*self.record.taught]
            try:
                yield self.record
            finally:
                self._load()
            if not isinstance(self.folder, MemoryFolder):
                held_state.release(taught, self.record.taught)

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
        self.folder = self.source = memory
        self._stamps = [(memory, "", "never read")]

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

    def _entry_with(self, version: Version, replacing: StoredProgram | None) -> Entry:
        """The entry that a new version takes over, or else a new one."""
        entries = self.record.programs
        if replacing and version.only_for in ({}, replacing.only_for):
            taken = [entry for entry in entries if entry.slot == replacing.entry.slot]
            if taken and version.confirmed:
                version.confirmed = version.confirmed.with_(taken[0].current.confirmed)
        else:
            taken = [entry for entry in entries if not self._in_slot(entry.slot)]
        if taken:
            self._retire(taken[0])
            taken[0].current = version
            return taken[0]
        pinned = [entry for entry in entries if entry.current.only_for]
        if version.only_for and len(pinned) >= PINNED_LIMIT:
            oldest = min(pinned, key=lambda entry: entry.current.created)
            entries.remove(oldest)
            self.folder.remove(self.file(oldest.slot))
            self.calls.drop(oldest.slot)
        entries.append(Entry(self._free_slot(), version))
        return entries[-1]

    def _free_slot(self) -> int:
        slot, used = 1, {entry.slot for entry in self.record.programs}
        # A file that no record names may be someone's work, so it is never overwritten.
        while slot in used or self.folder.stamp(self.file(slot)) is not None:
            slot += 1
        return slot

    def _retire(self, entry: Entry) -> None:
        if code := self.folder.read(self.file(entry.slot)):
            entry.earlier.append(dataclasses.replace(entry.current, code=code))
