"""What the files of one method hold, as they were at one moment.

editor/slug.py                  the program; `.2.py` and so on serve other states or arguments
editor/slug.json                the record: the declaration, and what each program is confirmed for
editor/slug.examples/*.example  the taught examples
editor/slug.local               what this checkout has learned
editor/slug.failure.local       its last failure that was not repaired
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
from collections.abc import Hashable
from dataclasses import dataclass

from ..errors import InvalidCodeError, Refused
from ..storage.folders import Folder, MemoryFolder
from . import damage, format_1, index, names, records, released, taught
from . import program as programs
from .declarations import require_fit, without_examples
from .format_1 import Released
from .index import Heading, Index
from .origins import Origin
from .program import Program
from .records import Entry, Key, Local, Record, Terms, Version
from .taught import Taught

TRUSTED_SECONDS = 0.1
_FEW_EXAMPLES = 16


@dataclass(eq=False)
class StoredProgram:
    """A program as the store has it, with the conditions under which it serves a call."""

    program: Program
    entry: Entry
    file: str
    stamp: Hashable
    needs: list[str]
    only_for: dict[str, str]
    #: What it was written for, if the declaration has since changed in more than its examples.
    outdated: Terms | None
    #: Whether this code has passed the examples that there are now.
    is_verified: bool = False
    #: The `kinds.quick_key` of arguments that it has been found to fit.
    fitting_types: set[Hashable] = dataclasses.field(default_factory=set)
    #: Why a model has found the input at fault, by a digest of each call that it failed.
    refusals: dict[str, Refused] = dataclasses.field(default_factory=dict)

    @property
    def is_approved(self) -> bool:
        return self.program.id == self.entry.current.approved

    @property
    def is_edited(self) -> bool:
        return self.program.id != self.entry.current.written

    @property
    def is_protected(self) -> bool:
        """Whether a person has edited or approved it, so that only a person may replace it."""
        return self.is_edited or bool(self.entry.current.approved)


class Contents:
    """Finds and reads the files for a `Key`. It writes nothing, not even for format 1."""

    def __init__(
        self, store: Index, key: Key, origin: Origin | None, hint: str, before: Contents | None
    ) -> None:
        self._key, self._is_inherited = key, False
        #: Where the files are: in the store, or in the one from which a project will copy them.
        self.source: Folder = store.folder
        #: The record of format 1, and the code of its slots, if that is what was found.
        self.released: Released | None = None
        self.code: dict[int, str] = {}
        self.record = Record(**vars(Terms.of(key)))
        self.programs: list[StoredProgram] = []
        self.taught: list[Taught] = []
        #: What is wrong with each file that cannot be read.
        self.faults: list[str] = []
        #: The text of each committed file that has been read.
        self.files: dict[str, str] = {}
        self._watched: list[tuple[Folder, str, Hashable]] = []
        self._examples: dict[str, tuple[Hashable, str, list[Taught]]] = {}
        self.stem = self._locate(store, origin, hint)
        #: The same files in format 2. For a method in format 1, these are converted in memory.
        self.view = self.source
        self._read_record()
        self.local = _local(self.source, self.stem)
        self._watch(self.source, f"{self.stem}.examples")
        self._example_stamps, self._compared_at = self._stamps(self.source), time.monotonic()
        self._read_examples(before._examples if before else {})
        self._read_programs()
        old = format_1.stem(self.record.key)
        self._watch(store.folder, f"{old}.json")
        #: Whether the store has files of format 1 for this method.
        self.is_old = bool(self.released)
        #: The examples of those files that format 2 lacks, as after a merge with an older branch.
        self.left_over: dict[str, str] = {}
        if not self.released and (found := released.read(store.folder, old)):
            self.is_old = True
            self._read_left_over(found)

    def is_current(self) -> bool:
        for folder, name, stamp in self._watched:
            if folder.stamp(name) != stamp:
                return False
        # A server may make an agent for each request, which must not look at every example's file.
        is_recent = time.monotonic() < self._compared_at + TRUSTED_SECONDS
        if is_recent and len(self._example_stamps) > _FEW_EXAMPLES:
            return True
        is_same = self._stamps(self.source) == self._example_stamps
        self._compared_at = time.monotonic() if is_same else -math.inf
        return is_same

    def where(self, example: Taught) -> str:
        """The place at which a person finds a taught example."""
        if self.released or example.file in self.left_over:
            return self.source.where(f"{format_1.stem(self.record.key)}.json")
        return f"{self.source.where(example.file)}:{example.lines.start + 1}"

    def in_slot(self, slot: int) -> StoredProgram | None:
        return next((stored for stored in self.programs if stored.entry.slot == slot), None)

    def _watch(self, folder: Folder, name: str) -> Hashable:
        self._watched.append((folder, name, stamp := folder.stamp(name)))
        return stamp

    def _stamps(self, folder: Folder) -> dict[str, Hashable]:
        return {name: folder.stamp(name) for name in folder.listing(f"{self.stem}.examples")}

    def _locate(self, store: Index, origin: Origin | None, hint: str) -> str:
        key, folders = self._key, index.folders_of(self._key.role, origin)
        free = next(store.free_stems(key, folders[0]))
        # While the method has no record of its own, one may appear at any of these places.
        places = [(store.folder, n, store.folder.stamp(n)) for n in (*folders, f"{free}.json")]
        found = store.find(key, origin, hint)
        if not (isinstance(found, Heading) and found.format > 1):
            self._watched += places
        if isinstance(found, str):
            self.faults.append(found)
            for stem in store.stems(folders, key.method):
                self._watch(store.folder, f"{stem}.json")
            return free
        if found:
            return found.stem
        for folder in released.folders(store.folder):
            if released.read(folder, stem := format_1.stem(key)):
                self.source, self._is_inherited = folder, True
                return stem
        for heading in store.earlier(key, origin):
            # A function may make its class with several declarations, and a deliverable's class may
            # be any caller's. One that returns is no earlier form, and gets its own files.
            may_return = origin is None or origin.is_local
            earlier = _local(store.folder, heading.stem).earlier_terms
            if not (may_return and terms_digest(key) in earlier):
                return heading.stem
        return free

    def _text(self, name: str, folder: Folder, limit: int | None = None) -> str | None:
        try:
            return folder.read(name, limit) if limit else folder.read(name)
        except (OSError, ValueError) as error:
            self.faults.append(damage.described(folder, name, error))
            return None

    def _read_record(self) -> None:
        self._watch(self.source, name := f"{self.stem}.json")
        if (text := self._text(name, self.source)) is None:
            return
        try:
            data = records.parse(text, self.source.where(name))
            if data["format"] == 1:
                self.view = self._converted(Released.of(data))
                data = records.parse(text := self.view.files[name], name)
            self.record, self.files[name] = records.build(Record, data), text
        except ValueError as error:
            self.faults.append(damage.described(self.source, name, error))

    def _converted(self, found: Released) -> MemoryFolder:
        self.released = found
        if self._is_inherited:
            released.drop_state(found, self.source.where(f"{self.stem}.json"))
        for entry in found.record.programs:
            self._watch(self.source, file := names.program(self.stem, entry.slot))
            if (code := self._text(file, self.source)) is not None:
                self.code[entry.slot] = code
        return MemoryFolder(found.files(self.stem, self.code, {}))

    def _read_examples(self, before: dict[str, tuple[Hashable, str, list[Taught]]]) -> None:
        stamps = self._stamps(self.view) if self.released else self._example_stamps
        for file in sorted(name for name in stamps if name.lower().endswith(taught.SUFFIX)):
            if file not in before or before[file][0] != stamps[file]:
                text = self._text(file, self.view, taught.FILE_LIMIT) or ""
                try:
                    known = stamps[file], text, taught.read(file, text, self._key)
                except ValueError as error:
                    self.faults.append(damage.described(self.view, file, error))
                    continue
            else:
                known = before[file]
            if known[1]:
                self._examples[file], self.files[file] = known, known[1]
                self.taught += known[2]

    def _read_left_over(self, found: Released) -> None:
        known = {each.digest for each in self.taught}
        for file, text in (taught.as_file(self.stem, self._key, each) for each in found.taught):
            [example] = taught.read(file, text, self._key)
            if example.digest not in known and file not in self.files:
                self.left_over[file] = self.files[file] = text
                self.taught.append(example)

    def _read_programs(self) -> None:
        entries = self.record.programs
        if not (entries or self.released) and self._watch(self.source, names.program(self.stem, 1)):
            # A program that no record names is a person's, for a declaration that nobody knows.
            entries.append(Entry(1, Version("", terms=Terms("", self._key.method, 0, [], {}))))
        for entry in entries:
            stamp = self._watch(self.source, file := names.program(self.stem, entry.slot))
            if (code := self._text(file, self.view) or "").strip():
                self.files[file] = code
                try:
                    self.programs.append(self._stored(entry, code, file, stamp))
                except InvalidCodeError as error:
                    self.faults.append(damage.described(self.source, file, error))
        self.programs.sort(key=lambda stored: (-len(stored.only_for), -len(stored.needs)))

    def _stored(self, entry: Entry, code: str, file: str, stamp: Hashable) -> StoredProgram:
        key, version = self._key, entry.current
        program, terms = programs.check(code, key.method), version.terms or self.record
        is_outdated = without_examples(terms.key) != without_examples(key)
        # An edit by hand may have dropped what the model's version relied on.
        needs = [name for name in version.needs if name in program.state_read]
        only_for = version.only_for
        if not is_outdated:
            require_fit(program, key)
            ignored = {*map(str, program.ignored((key.positional, key.keywords)))}
            if program.id != version.written:
                only_for = {slot: pin for slot, pin in only_for.items() if slot in ignored}
        outdated = terms if is_outdated else None
        return StoredProgram(program, entry, file, stamp, needs, only_for, outdated)


def terms_digest(key: Key) -> str:
    return records.pin(without_examples(key))[:8]


def _local(folder: Folder, stem: str) -> Local:
    with contextlib.suppress(OSError, ValueError):
        return records.load(Local, folder.read(name := f"{stem}.local") or "", folder.where(name))
    return Local()
