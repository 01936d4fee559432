"""What a model or a person can do to the programs of one method."""

from __future__ import annotations

import functools
import posixpath
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from ..errors import InvalidCodeError, UsageError
from . import changes, damage, failures, format_1, names, records, released, taught, versions
from . import program as programs
from .contents import StoredProgram as StoredProgram
from .declarations import require_fit, without_examples
from .index import Heading
from .method_files import MethodFiles
from .program import Program
from .records import Change, Confirmed, Example, Record, Terms
from .records import Key as Key
from .trash import Trash
from .versions import Waiting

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
            with self._lock():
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

    def waiting(self) -> Waiting | None:
        """The change that waits for approval, unless its programs or examples are gone."""
        basis = self._basis()
        found = versions.waiting(self.folder, self.contents.stem)
        files = {posixpath.basename(each.file) for each in self.taught}
        is_current = found and found.change.basis == basis and files >= {*found.change.taught}
        return found if is_current else None

    @_or_in_memory
    def keep(
        self, program: Program, change: Change, passed: Passed, for_new_state: bool = False
    ) -> StoredProgram | Waiting | None:
        """Store what a model has written or kept. Where a person has had a hand, new code waits."""
        with self._changing():
            stem = self.contents.stem
            if for_new_state:
                self.contents.local.state_requests += 1
                self.save_local()
            change.passed, change.examples = self._settled(passed, True), passed.calls
            if same := changes.same_program(self, program, change):
                slot = changes.confirm(self, same, change)
            elif self.is_protected:
                waiting = self.waiting()
                if not (waiting and self.is_declared_as(waiting.change.terms)):
                    change.basis = self._basis()
                    change.taught = [posixpath.basename(each.file) for each in self.taught]
                    self.write(f"{stem}.waiting", versions.text(program.code, change), private=True)
                return self.waiting()
            else:
                slot = changes.apply(self, program, change)
            failures.clear(self)
        return self.contents.in_slot(slot)

    def is_declared_as(self, terms: Terms) -> bool:
        return without_examples(terms.key) == without_examples(self.key)

    @_or_in_memory
    def confirm(self, stored: StoredProgram, confirmed: Confirmed) -> None:
        """Add to what a program is confirmed for, unless it has been replaced meanwhile."""
        with self._changing():
            if latest := self._latest(stored):
                latest.entry.current.confirmed = confirmed.with_(latest.entry.current.confirmed)
                self.save()

    @_or_in_memory
    def note_unrepaired(self, kind: str, shape: str) -> None:
        with self._changing():
            self.contents.local.unrepaired.setdefault(kind, []).append(shape)
            self.save_local()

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
            new = {self._pair(stored, digest) for digest in ["", *self._settled(passed, False)]}
            local.passed = sorted(wanted.intersection(local.passed) | new)
            self.save_local()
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
                # An edit alone leaves the record as it is, so that two edits can merge.
                is_unrecorded = entry.verified != stored.program.id and not stored.is_edited
                if record.key != self.key or entry.examples != calls or is_unrecorded:
                    changes.redeclare(self, Terms.of(self.key))
                    entry.verified, entry.passed, entry.examples = stored.program.id, passed, calls
                if self.origin and self.origin.is_owner(record.owner, has_same_role=True):
                    record.owner |= self._new_owner()
                self.save()

    def teach(self, example: Example, trash: Trash | None = None, usual: Iterable[str] = ()) -> str:
        """Add an example, given with the whole state, in place of any for the same call.

        Gives its file. An example that it replaces goes to the trash.
        """
        with self._changing() as record:
            contents = self.contents
            read = {key for stored in contents.programs for key in stored.program.state_read}
            if f"{contents.stem}.json" not in contents.files:
                record.owner = self._new_owner()
                self.save()
            trash = trash or Trash(self.folder)
            return taught.add(
                self.folder, contents.stem, self.key, self.taught, example, read, {*usual}, trash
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

    # The methods below serve a person's commands, and do not fall back on memory.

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
                self.save()

    def accept(self, keeps_program: bool, trash: Trash) -> str:
        """Approve the waiting change, or the present program for its call. Gives the file."""
        with self._changing():
            if not (waiting := self.waiting()):
                raise UsageError("The change no longer waits. See `recurgent programs pending`.")
            change = waiting.change
            failures.clear(self)
            if keeps_program:
                stored = self.contents.in_slot(change.replaces) or self.contents.programs[-1]
                self._require_fit(stored.program.code, stored.file, change)
                stored.entry.current.approved = stored.program.id
                change.version.only_for = stored.only_for
                slot = changes.confirm(self, stored, change, has_passed=False)
                trash.move(waiting.file)
            else:
                program = self._require_fit(waiting.code, waiting.file, change)
                change.version.approved = program.id
                slot = changes.apply(self, program, change)
                self.folder.remove(waiting.file)
            return names.program(self.contents.stem, slot)

    def reject(self, trash: Trash) -> None:
        with self.locked():
            trash.move(f"{self.contents.stem}.waiting")
            failures.clear(self)

    def roll_back(self, slot: int, trash: Trash) -> None:
        """Bring the previous version back. The current one is kept, as the oldest."""
        with self._changing() as record:
            stored, stem = self.contents.in_slot(slot), self.contents.stem
            if not (stored and (history := self.earlier(stored))):
                raise UsageError("It has no earlier version.")
            changes.retire(self, stored, history[0].number - 1)
            entry, previous = stored.entry, history[-1]
            entry.current, entry.verified, entry.passed = previous.version, "", []
            changes.redeclare(self, Terms.of(record.key))
            self.write(names.program(stem, slot), previous.code)
            self.save()
            self.folder.remove(previous.file)
            self.calls.drop(slot, trash)

    def forget(self, trash: Trash, slot: int | None = None) -> None:
        """Move all of the method's files to the trash, or those of one program."""
        if slot is not None:
            with self._changing() as record:
                trash.copy(f"{self.contents.stem}.json")
                record.programs = [entry for entry in record.programs if entry.slot != slot]
                trash.move(names.program(self.contents.stem, slot))
                self.save()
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
            if originals := released.originals_of(self.folder):
                for name in originals.names(f"{old}.*"):
                    originals.remove(name)
            if any(released.read(folder, old) for folder in released.folders(self.folder)):
                # An empty record stays, or the project would copy the method again.
                blank = Record(**vars(Terms.of(self.record.key)))
                self.write(f"{stem}.json", records.dump_record(blank))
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
            require_fit(program, change.terms.key)
        except InvalidCodeError as error:
            raise UsageError(damage.described(self.folder, file, error)) from None
        return program

    def _settled(self, passed: Passed, is_new: bool) -> list[str]:
        """The digests of the taught examples that passed, once each has the state that it needs."""
        return sorted(
            taught.settle(self.folder, self.key, each, passed.taught[each.digest], is_new)
            for each in self.taught
            if each.digest in passed.taught
        )
