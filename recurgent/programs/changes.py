"""Applies a change to a method's record and programs. The caller has the store's lock."""

from __future__ import annotations

from . import kinds, names, versions
from .contents import StoredProgram, terms_digest
from .declarations import without_examples
from .method_files import MethodFiles
from .program import Program
from .records import Change, Entry, Terms, Version

PINNED_LIMIT = 32


def same_program(files: MethodFiles, program: Program, change: Change) -> StoredProgram | None:
    for stored in files.contents.programs:
        is_candidate = change.replaces in (0, stored.entry.slot)
        is_same_use = stored.outdated or change.version.only_for in ({}, stored.only_for)
        if is_candidate and is_same_use and stored.program.is_like(program):
            return stored
    return None


def confirm(
    files: MethodFiles, stored: StoredProgram, change: Change, has_passed: bool = True
) -> int:
    """Record that a program serves the call and the declaration of `change` too."""
    entry = stored.entry
    _take_terms(files, change)
    if entry.current.confirmed and stored.outdated:
        entry.current.confirmed.declarations = []
    entry.current = entry.current.widened(change.version)
    entry.verified = stored.program.id if has_passed else ""
    entry.passed, entry.examples = change.passed, change.examples
    files.save()
    return entry.slot


def apply(files: MethodFiles, program: Program, change: Change) -> int:
    """Put new code in the place of the program that it replaces, or else beside the others."""
    version, old = change.version, files.contents.in_slot(change.replaces)
    if old and not (change.is_redeclared or version.only_for in ({}, old.only_for)):
        old = None
    if old:
        earlier = versions.numbered(files.folder, files.contents.stem, old.entry.slot)
        retire(files, old, max((number for number, _ in earlier), default=0) + 1)
    _take_terms(files, change)
    entry = old.entry if old else _new_entry(files, version)
    if old and version.confirmed and not change.is_redeclared:
        version.confirmed = version.confirmed.with_(entry.current.confirmed)
    entry.current, entry.verified = version, version.written
    entry.passed, entry.examples = change.passed, change.examples
    # Should the process die in between, no record may speak for code that it was not made for.
    file = names.program(files.contents.stem, entry.slot)
    if old:
        files.write(file, program.code)
    files.save()
    files.write(file, program.code)
    if old and change.is_redeclared:
        files.calls.drop(entry.slot)
    return entry.slot


def _take_terms(files: MethodFiles, change: Change) -> None:
    record = files.record
    redeclare(files, change.terms)
    record.owner = change.owner
    for each in record.programs:
        # A frozen agent reads no calls, yet must tell the programs apart by their kinds.
        if known := each.current.confirmed:
            known.kinds = kinds.merged(known.kinds, files.calls.first_kinds(each.slot, {}))


def redeclare(files: MethodFiles, terms: Terms) -> None:
    """Make the record that of a declaration. Each program keeps what it was written for."""
    record, before = files.record, Terms.of(files.record.key)
    for entry in record.programs:
        own = entry.current.terms or before
        is_same = without_examples(own.key) == without_examples(terms.key)
        entry.current.terms = None if is_same else own
        if before != terms:
            entry.verified, entry.passed = "", []
    if without_examples(before.key) != without_examples(terms.key):
        files.contents.local.earlier_terms.append(terms_digest(before.key))
        files.save_local()
    vars(record).update(vars(terms))


def _new_entry(files: MethodFiles, version: Version) -> Entry:
    contents, entries = files.contents, files.record.programs
    if unused := [entry for entry in entries if not contents.in_slot(entry.slot)]:
        return unused[0]
    pinned = [s for s in contents.programs if s.entry.current.only_for and not s.is_protected]
    if version.only_for and len(pinned) >= PINNED_LIMIT:
        oldest = min(pinned, key=lambda stored: entries.index(stored.entry))
        entries.remove(oldest.entry)
        for file in [oldest.file, *(each.file for each in files.earlier(oldest))]:
            files.folder.remove(file)
        files.calls.drop(oldest.entry.slot)
    slot, used = 1, {entry.slot for entry in entries}
    # A file that no record names may be someone's work, so it is never overwritten.
    while slot in used or files.folder.stamp(names.program(contents.stem, slot)) is not None:
        slot += 1
    entries.append(Entry(slot, version))
    return entries[-1]


def retire(files: MethodFiles, stored: StoredProgram, number: int) -> None:
    text = versions.earlier_text(
        stored.program.code, stored.entry.current, Terms.of(files.record.key)
    )
    files.write(versions.earlier_file(files.contents.stem, stored.entry.slot, number), text)
