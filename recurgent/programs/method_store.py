"""What a model or a person can do to the programs of one method."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from ..errors import InvalidCodeError, UsageError
from . import damage, format_1, held_state, kinds, names, records, released, taught, versions
from . import program as programs
from .contents import StoredProgram as StoredProgram
from .contents import terms_digest
from .declarations import without_examples
from .index import Heading
from .method_files import MethodFiles
from .program import Program
from .records import Change, Confirmed, Entry, Example, Record, Terms, Version
from .records import Key as Key
from .trash import Trash
from .versions import Earlier, Waiting

PINNED_LIMIT = 32

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Passed(NamedTuple):
    """What a program's run through its examples has shown."""

    #: The calls that the docstring's examples made.
    calls: list[Example]
    #: The keys of the state that it read for each taught example, by the example's digest.
    taught: dict[str, set[str]]


def _or_in_memory(
    change: Callable[Concatenate[MethodStore, Arguments], Result],
) -> Callable[Concatenate[MethodStore, Arguments], Result]:
    """A store that cannot be written must not fail a call that worked, so it goes on in a copy."""

    @functools.wraps(change)
    def attempt(self: MethodStore, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return change(self, *args, **kwargs)
        except OSError as error:
            with self._lock:
                self._move_to_memory(error)
            return change(self, *args, **kwargs)

    return attempt


class MethodStore(MethodFiles):
    """The programs of one role, method and shape of call, with their versions and examples."""

    @functools.cached_property
    def served(self) -> weakref.WeakKeyDictionary[Any, dict[str, str] | MethodStore]:
        """For each class that a program has fitted in this process, the files as they were then."""
        return weakref.WeakKeyDictionary()

    @property
    def age(self) -> tuple[int, Any]:
        """A method store that was written later sorts higher."""
        contents = self.contents
        if contents.released:
            return 1, contents.released.created
        heading = self.index.heading(contents.stem)
        return heading.age if isinstance(heading, Heading) else (0, 0)

    @property
    def is_protected(self) -> bool:
        return any(stored.is_protected for stored in self.programs())

    def earlier(self, stored: StoredProgram) -> list[Earlier]:
        return versions.earlier(self.contents.view, self.contents.stem, stored.entry.slot)

    def waiting(self) -> Waiting | None:
        """The change that waits for approval, unless the programs have changed in another way."""
        basis = self._basis()
        found = versions.waiting(self.folder, self.contents.stem)
        return found if found and found.change.basis == basis else None

    @_or_in_memory
    def keep(
        self, program: Program, change: Change, passed: Passed, for_new_state: bool = False
    ) -> StoredProgram | Waiting | None:
        """Store what a model has written or kept. Where a person has had a hand, new code waits."""
        with self._changing():
            stem = self.contents.stem
            if for_new_state:
                self.contents.local.state_requests += 1
                self._save_local()
            change.passed, change.examples = self._settled(passed), passed.calls
            if same := self._same_program(program, change):
                slot = self._confirm(same, change)
            elif self.is_protected:
                waiting = self.waiting()
                if not (waiting and self.is_declared_as(waiting.change.terms)):
                    change.basis = self._basis()
                    self._write(
                        f"{stem}.waiting", versions.text(program.code, change), private=True
                    )
                return self.waiting()
            else:
                slot = self._apply(program, change)
        return self.contents.in_slot(slot)

    def is_declared_as(self, terms: Terms) -> bool:
        return without_examples(terms.key) == without_examples(self.key)

    @_or_in_memory
    def confirm(self, stored: StoredProgram, confirmed: Confirmed) -> None:
        """Add to what a program is confirmed for, unless it has been replaced meanwhile."""
        with self._changing():
            if latest := self._latest(stored):
                latest.entry.current.confirmed = confirmed.with_(latest.entry.current.confirmed)
                self._save()

    def note_passed(self, stored: StoredProgram, digests: list[str]) -> None:
        """Remember, for this process, that a program need not meet these examples again."""
        self._passed.update(self._pair(stored, digest) for digest in ["", *digests])
        stored.is_verified = True

    @_or_in_memory
    def mark_verified(self, stored: StoredProgram, passed: Passed, has_run_docstring: bool) -> None:
        """Remember it for this checkout too. A mere run changes no committed file."""
        with self._changing():
            local, digests = self.contents.local, ["", *(each.digest for each in self.taught)]
            wanted = {self._pair(each, d) for each in self.contents.programs for d in digests}
            new = {self._pair(stored, digest) for digest in ["", *self._settled(passed)]}
            local.passed = sorted(wanted.intersection(local.passed) | new)
            self._save_local()
            latest = self._latest(stored)
            # `check` would hold the record's calls against an edit that changed an example too.
            is_contradicted = latest and any(
                each not in passed.calls for each in latest.entry.examples
            )
            if has_run_docstring and is_contradicted and stored.is_edited:
                self.record_examples(stored, passed.calls)

    def record_examples(self, stored: StoredProgram, calls: list[Example]) -> None:
        """Put the present docstring in the record, with its `calls`, which the program passed."""
        with self._changing() as record:
            if (latest := self._latest(stored)) and not latest.outdated:
                entry, passed = latest.entry, latest.entry.passed
                if entry.verified != stored.program.id:
                    passed = []
                if record.key != self.key or entry.verified != stored.program.id:
                    self._redeclare(Terms.of(self.key))
                    entry.verified, entry.passed, entry.examples = stored.program.id, passed, calls
                if self.origin and self.origin.is_owner(record.owner, has_same_role=True):
                    record.owner |= self._new_owner()
                self._save()

    def teach(self, example: Example, trash: Trash | None = None) -> str:
        """Add an example, given with the whole state, in place of any for the same call.

        Gives its file. An example that it replaces goes to the trash.
        """
        with self._changing() as record:
            contents = self.contents
            read = {key for stored in contents.programs for key in stored.program.state_read}
            if f"{contents.stem}.json" not in contents.files:
                record.owner = self._new_owner()
                self._save()
            trash = trash or Trash(self.folder)
            return taught.add(
                self.folder, contents.stem, self.key, self.taught, example, read, trash
            )

    teach_or_keep_in_memory = _or_in_memory(teach)

    @_or_in_memory
    def upgrade(self) -> None:
        """Rewrite the files of format 1, if there are any."""
        with self._changing():
            return

    @_or_in_memory
    def drop_calls(self, slot: int) -> None:
        with self._changing():
            self.calls.drop(slot)

    # What a person does with a command.

    def approve(self, stored: StoredProgram) -> None:
        with self._changing():
            if latest := self._latest(stored):
                entry, id = latest.entry, stored.program.id
                entry.current.approved = id
                has_to_pass_docstring, left = self.unverified(latest)
                if entry.verified != id and not has_to_pass_docstring:
                    # This spares a frozen agent the examples that an edit has passed here.
                    passed = {each.digest for each in self.taught} - {e.digest for e in left}
                    entry.verified, entry.passed = id, sorted(passed)
                self._save()

    def accept(self, keeps_program: bool, trash: Trash) -> str:
        """Approve the waiting change, or the present program for its call. Gives the file."""
        with self._changing():
            if not (waiting := self.waiting()):
                raise UsageError("The change no longer waits. See `recurgent programs pending`.")
            change = waiting.change
            if keeps_program:
                stored = self.contents.in_slot(change.replaces) or self.contents.programs[-1]
                self._require_fit(stored.program.code, stored.file, change)
                stored.entry.current.approved = stored.program.id
                change.version.only_for = stored.only_for
                slot = self._confirm(stored, change, has_passed=False)
                trash.move(waiting.file)
            else:
                program = self._require_fit(waiting.code, waiting.file, change)
                change.version.approved = program.id
                slot = self._apply(program, change)
                self.folder.remove(waiting.file)
            return names.program(self.contents.stem, slot)

    def reject(self, trash: Trash) -> None:
        with self.locked():
            trash.move(f"{self.contents.stem}.waiting")

    def roll_back(self, slot: int, trash: Trash) -> None:
        """Bring the previous version back. The current one is kept, as the oldest."""
        with self._changing() as record:
            stored, stem = self.contents.in_slot(slot), self.contents.stem
            if not (stored and (history := self.earlier(stored))):
                raise UsageError("It has no earlier version.")
            self._retire(stored, history[0].number - 1)
            entry, previous = stored.entry, history[-1]
            entry.current, entry.verified, entry.passed = previous.version, "", []
            self._redeclare(Terms.of(record.key))
            self._write(names.program(stem, slot), previous.code)
            self._save()
            self.folder.remove(previous.file)
            self.calls.drop(slot, trash)

    def forget(self, trash: Trash, slot: int | None = None) -> None:
        """Move all of the method's files to the trash, or those of one program."""
        if slot is not None:
            with self._changing() as record:
                trash.copy(f"{self.contents.stem}.json")
                record.programs = [entry for entry in record.programs if entry.slot != slot]
                trash.move(names.program(self.contents.stem, slot))
                self._save()
                self.calls.drop(slot, trash)
            return
        with self.locked():
            self._load()
            self.calls.require_readable()
            if self.contents.source is not self.folder:
                self.upgrade()  # The trash gets the project's copy.
            stem, old = self.contents.stem, format_1.stem(self.record.key)
            files = [
                n
                for s in {stem, old}
                for p in (".*", ".examples/*")
                for n in self.folder.names(s + p)
            ]
            for name in sorted(files, key=lambda name: name in (f"{stem}.json", f"{old}.json")):
                if not name.endswith(".examples"):
                    trash.move(name)
                    held_state.release(name)
            if originals := released.originals_of(self.folder):
                for name in originals.names(f"{old}.*"):
                    originals.remove(name)
            if any(released.read(folder, old) for folder in released.folders(self.folder)):
                # An empty record stays, or the project would copy the method again.
                blank = Record(**vars(Terms.of(self.record.key)))
                self._write(f"{stem}.json", records.dump_record(blank))
            self.calls.forget()
            self._load()

    def _basis(self) -> list[str]:
        return sorted(stored.program.id for stored in self.programs())

    def _latest(self, stored: StoredProgram) -> StoredProgram | None:
        latest = self.contents.in_slot(stored.entry.slot)
        return latest if latest and latest.program.id == stored.program.id else None

    def _require_fit(self, code: str, file: str, change: Change) -> Program:
        try:
            program = programs.check(code, self.key.method)
            program.ignored(change.terms.key[2:4])
        except InvalidCodeError as error:
            raise UsageError(damage.described(self.folder, file, error)) from None
        return program

    def _settled(self, passed: Passed) -> list[str]:
        """The digests of the taught examples that passed, once each has the state that it needs."""
        return sorted(
            taught.settle(self.folder, self.key, each, passed.taught[each.digest])
            for each in self.taught
            if each.digest in passed.taught
        )

    def _same_program(self, program: Program, change: Change) -> StoredProgram | None:
        for stored in self.contents.programs:
            is_candidate = change.replaces in (0, stored.entry.slot)
            is_same_use = stored.outdated or change.version.only_for in ({}, stored.only_for)
            if is_candidate and is_same_use and stored.program.is_like(program):
                return stored
        return None

    def _confirm(self, stored: StoredProgram, change: Change, has_passed: bool = True) -> int:
        """Record that a program serves the call and the declaration of `change` too."""
        entry = stored.entry
        self._take_terms(change)
        if entry.current.confirmed and (change.is_redeclared or stored.outdated):
            entry.current.confirmed.declarations = []
        entry.current = entry.current.widened(change.version)
        entry.verified = stored.program.id if has_passed else ""
        entry.passed, entry.examples = change.passed, change.examples
        self._save()
        return entry.slot

    def _apply(self, program: Program, change: Change) -> int:
        """Put new code in the place of the program that it replaces, or else beside the others."""
        version, old = change.version, self.contents.in_slot(change.replaces)
        if old and not (change.is_redeclared or version.only_for in ({}, old.only_for)):
            old = None
        if old:
            self._retire(old, max((each.number for each in self.earlier(old)), default=0) + 1)
        self._take_terms(change)
        entry = old.entry if old else self._new_entry(version)
        if old and version.confirmed and not change.is_redeclared:
            version.confirmed = version.confirmed.with_(entry.current.confirmed)
        entry.current, entry.verified = version, version.written
        entry.passed, entry.examples = change.passed, change.examples
        # Should the process die in between, no record may speak for code that it was not made for.
        file = names.program(self.contents.stem, entry.slot)
        if old:
            self._write(file, program.code)
        self._save()
        self._write(file, program.code)
        if old and change.is_redeclared:
            self.calls.drop(entry.slot)
        return entry.slot

    def _take_terms(self, change: Change) -> None:
        record = self.record
        self._redeclare(change.terms)
        record.owner = change.owner
        for each in record.programs:
            # A frozen agent reads no calls, yet must tell the programs apart by their kinds.
            if known := each.current.confirmed:
                known.kinds = kinds.merged(known.kinds, self.calls.first_kinds(each.slot, {}))

    def _redeclare(self, terms: Terms) -> None:
        """Make the record that of a declaration. Each program keeps what it was written for."""
        record, before = self.record, Terms.of(self.record.key)
        for entry in record.programs:
            own = entry.current.terms or before
            is_same = without_examples(own.key) == without_examples(terms.key)
            entry.current.terms = None if is_same else own
            if before != terms:
                entry.verified, entry.passed = "", []
        if without_examples(before.key) != without_examples(terms.key):
            self.contents.local.earlier_terms.append(terms_digest(before.key))
            self._save_local()
        vars(record).update(vars(terms))

    def _new_entry(self, version: Version) -> Entry:
        contents, entries = self.contents, self.record.programs
        if unused := [entry for entry in entries if not contents.in_slot(entry.slot)]:
            return unused[0]
        pinned = [s for s in contents.programs if s.entry.current.only_for and not s.is_protected]
        if version.only_for and len(pinned) >= PINNED_LIMIT:
            oldest = min(pinned, key=lambda stored: entries.index(stored.entry))
            entries.remove(oldest.entry)
            for file in [oldest.file, *(each.file for each in self.earlier(oldest))]:
                self.folder.remove(file)
            self.calls.drop(oldest.entry.slot)
        slot, used = 1, {entry.slot for entry in entries}
        # A file that no record names may be someone's work, so it is never overwritten.
        while slot in used or self.folder.stamp(names.program(contents.stem, slot)) is not None:
            slot += 1
        entries.append(Entry(slot, version))
        return entries[-1]

    def _retire(self, stored: StoredProgram, number: int) -> None:
        text = versions.earlier_text(
            stored.program.code, stored.entry.current, Terms.of(self.record.key)
        )
        self._write(versions.earlier_file(self.contents.stem, stored.entry.slot, number), text)
