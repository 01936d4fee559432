"""Keeps one method's files read, and lets them be changed safely between threads and processes."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any, Self

from ..errors import UsageError
from ..storage import unkept
from ..storage.folders import Folder, MemoryFolder
from ..threads import ProcessLock
from . import migration, records, versions
from .contents import TRUSTED_SECONDS, Contents, StoredProgram
from .index import Index
from .origins import Origin
from .recorded_calls import RecordedCalls
from .records import Key, Record
from .taught import Taught
from .versions import Earlier

_IGNORED = (
    *("*.calls.json", "*.local", "*.old", "*.waiting", "*.damaged-*"),
    *(".lock", ".*.partial", ".trash/"),
)
_WHY_IGNORED = "# Recorded calls hold real data, and the rest belongs to one checkout."


class MethodFiles:
    """The files of one `Key`, which may still be those of its earlier declaration."""

    def __init__(self, index: Index, key: Key, origin: Origin | None, hint: str = "") -> None:
        self.index, self.key, self.origin = index, key, origin
        self.calls = RecordedCalls(self)
        #: The pairs of a program and an example that this process has seen pass.
        self._passed: set[str] = set()
        self._trusted_until = 0.0
        self._lock = ProcessLock()
        self.contents = self._noted(Contents(index, key, origin, hint, None))

    @property
    def folder(self) -> Folder:
        return self.index.folder

    @property
    def record(self) -> Record:
        return self.contents.record

    @property
    def taught(self) -> list[Taught]:
        return self.contents.taught

    def recent_programs(self) -> list[StoredProgram]:
        """The programs as they were at most a tenth of a second ago, which spares a `stat`."""
        return self._usable if time.monotonic() < self._trusted_until else self.programs()

    def is_current(self, stored: StoredProgram) -> bool:
        return self.contents.source.stamp(stored.file) == stored.stamp

    def programs(self) -> list[StoredProgram]:
        """The programs as their files are now, those with the most conditions first.

        There are none while one of the method's files is damaged.
        """
        if not self.contents.is_current():
            with self._lock():
                self._load()
        self._trusted_until = time.monotonic() + TRUSTED_SECONDS
        return self._usable

    def earlier(self, stored: StoredProgram) -> list[Earlier]:
        return versions.earlier(self.contents.view, self.contents.stem, stored.entry.slot)

    def require_whole(self) -> None:
        if self.contents.faults:
            raise UsageError("\n".join(self.contents.faults)).for_a_person()

    def unverified(self, stored: StoredProgram) -> tuple[bool, list[Taught]]:
        """Whether the program has yet to pass the docstring, and which taught examples."""
        entry, local = stored.entry, self._passed.union(self.contents.local.passed)
        is_recorded = entry.verified == stored.program.id
        recorded = {*entry.passed} if is_recorded else set()
        has_passed = (is_recorded and self.record.key == self.key) or self._pair(stored) in local
        return not has_passed, [
            each
            for each in self.taught
            if each.digest not in recorded and self._pair(stored, each.digest) not in local
        ]

    def forget_passes(self) -> None:
        """Have the next call run all examples again. No file is changed."""
        for stored in self.programs():
            stored.entry.verified, stored.is_verified = "", False
        self._passed.clear()
        self.contents.local.passed.clear()

    def adopt(self, origin: Origin) -> None:
        with self._lock():
            self.origin = origin
            self._load()

    def in_memory(self, files: dict[str, str]) -> Self:
        """A copy with these files, whose changes last only as long as the process."""
        return type(self)(Index(MemoryFolder(files)), self.key, self.origin)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every other writer out. Private files are written only with this lock."""
        with self._lock(), self.folder.locked():
            if self.folder.stamp(".gitignore") is None:
                self._ignore_private_files()
            yield

    def _pair(self, stored: StoredProgram, digest: str = "") -> str:
        """A digest of a program with a taught example, or else with the docstring."""
        return records.pin([stored.program.id, digest or self.key.contract])

    def _load(self, hint: str = "") -> None:
        before = self.contents
        self.contents = self._noted(
            Contents(self.index, self.key, self.origin, hint or before.stem, before)
        )

    def _noted(self, contents: Contents) -> Contents:
        """Work out what depends on this process. Other threads may look on at any moment."""
        self.contents = contents
        for stored in contents.programs:
            stored.is_verified = self.unverified(stored) == (False, [])
        self._usable = [] if contents.faults else contents.programs
        return contents

    def _ignore_private_files(self) -> None:
        if not isinstance(self.folder, MemoryFolder):
            lines = (self.folder.read(".gitignore") or "").splitlines()
            if missing := [pattern for pattern in _IGNORED if pattern not in lines]:
                self.folder.write(".gitignore", "\n".join([*lines, _WHY_IGNORED, *missing, ""]))

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Record]:
        """The latest record, in format 2, with every other writer kept out."""
        with self.locked():
            self._load()
            self.require_whole()
            self.calls.require_readable()
            self._ignore_private_files()
            if self.contents.released:
                self._load(migration.write(self.index, self.contents, self._new_owner()))
            if self.contents.is_old:
                migration.remove_old(self.folder, self.contents)
                self._load()
            try:
                yield self.record
            finally:
                self._load()

    def _new_owner(self) -> dict[str, Any]:
        return self.origin.owner if self.origin else {}

    def _move_to_memory(self, reason: OSError) -> None:
        unkept.tell(
            self.folder.where(""),
            f"{self.folder.where('')} cannot be written ({reason.strerror or reason}), "
            "so new programs last only as long as this process",
        )
        self.require_whole()
        self.index = Index(MemoryFolder(self.contents.files))
        self._load()

    def write(self, name: str, text: str, private: bool = False) -> None:
        if self.folder.read(name) != text:
            self.folder.write(name, text, private)

    def save(self) -> None:
        self.write(f"{self.contents.stem}.json", records.dump_record(self.record))

    def save_local(self) -> None:
        self.write(f"{self.contents.stem}.local", records.dump(self.contents.local))
