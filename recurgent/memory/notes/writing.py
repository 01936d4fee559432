"""Every change to a note. Each holds the project's lock from reading the file to indexing it."""

from __future__ import annotations

import contextlib
import hashlib
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...errors import RecurgentError, UsageError
from ...notices import notice_once
from ...storage.changes import retrying
from ...storage.redaction import redact_secrets
from ...tools import ToolError
from . import frontmatter, moving, names, placing, trash
from .edits import Edit
from .folder import File
from .index import Index
from .lookup import matching, open_note, prefix_of
from .results import Deleted, Edited, Moved, Written
from .saved import Saved, Splice, clean
from .saving import indexed, indexing, save
from .tables import Note

NOT_FOUND = "NOTE_NOT_FOUND"
_OWN_KEYS = ("title", "type", "permalink")


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def named(note: Note) -> dict[str, Any]:
    return {"title": note.title, "permalink": note.permalink, "file_path": note.path}


def write(
    index: Index,
    title: str,
    content: str,
    directory: str,
    metadata: dict[str, Any],
    note_type: str | None = None,
    overwrite: bool = False,
    expected_checksum: str | None = None,
    stem: str | None = None,
) -> Written:
    """With a `stem` for the file's name, the note is a new one even if another has its title."""
    title, content = clean(title).strip(), clean(content).removeprefix("\ufeff")
    content = _discreet(f"{names.stem(title)}.md", content)
    given = frontmatter.parse(content)
    if given.broken:
        raise UsageError(f"`content` cannot be saved. {given.problem}")
    kind = given.get("type") or note_type or metadata.get("type")
    values = given.values | _without_own(metadata) | {"title": title}
    values |= {"type": kind} if kind else {}
    body = given.body(content)
    body += "" if body.endswith("\n") or not body else "\n"

    def attempt() -> Written:
        usual = placing.within(index, directory, names.file_name(stem or title))
        note = None if stem else placing.titled(index, title, usual)
        path = note.path if note else placing.free_path(index, usual)
        old = index.folder.read(path)
        if note and old and not (overwrite or expected_checksum):
            fields = named(note) | {"checksum": checksum(old.data)}
            return Written(**fields, action="conflict", error="NOTE_ALREADY_EXISTS")
        _expect(old, expected_checksum)
        if note and old:
            data = bytes(_overwritten(Saved.of(old.data), values, body))
        else:
            head = _front_matter_of_new(index, path, values, is_named_by_title=not stem)
            data, old = f"{head}\n{body}".encode(), None
        fields = _saved(index, path, data, old)
        return Written(**fields, action="updated" if old else "created")

    with changing(index):
        return retrying(attempt)


def edit(
    index: Index, name: str, change: Edit, metadata: dict[str, Any], expected_checksum: str | None
) -> Edited:
    if None in metadata.values():
        raise UsageError("`metadata` takes no nulls. Remove a key with find_replace.")

    def edited(file: File) -> Saved:
        _expect(file, expected_checksum)
        saved = change.applied_to(Saved.of(file.data))
        return saved.spliced(frontmatter.setting(saved.text, _without_own(metadata)))

    with changing(index):
        if opened := open_note(index, name, exact=True):
            change = replace(change, content=_discreet(opened.note.path, change.content))
            fields = _revised(index, opened.note, edited)
            return Edited(**fields, operation=change.operation, fileCreated=False)
        page = names.page_of(name)
        if page != name and matching(index, page, exact=True):
            said = f"`{name[:200]}` is a part of a note. Name the note alone, and give a `section`."
            raise ToolError(NOT_FOUND, said)
        if change.operation in ("append", "prepend") and not expected_checksum:
            directory, title = posixpath.split(name.removeprefix(prefix_of(index)))
            written = write(index, names.stem(title), change.content, directory, metadata)
            if not written.error:
                fields = written.model_dump(exclude={"action", "error"})
                return Edited(**fields, operation=change.operation, fileCreated=True)
    raise ToolError(
        NOT_FOUND,
        f"Note not found: `{name[:200]}`. Nothing was changed.",
        recovery_suggestions=["Use the note's exact title, permalink or path."],
    )


def revise(index: Index, note: Note, change: Callable[[Saved], Saved]) -> Note:
    with changing(index):
        _revised(index, note, lambda file: change(Saved.of(file.data)))
        return indexed(index, note.path)


def delete(index: Index, name: str, is_directory: bool) -> Deleted:
    with changing(index):
        source, notes = _chosen(index, name, is_directory)
        if not (source and notes):
            return Deleted(deleted=False, error=NOT_FOUND)
        place = trash.delete(index.folder, source, [note.path for note in notes])
        if is_directory:
            index.folder.prune(source)
        with indexing():
            index.refresh(note.path for note in notes)
    fields = {"file_path": name} if is_directory else named(notes[0])
    return Deleted(**fields, **_way_back(index, place), deleted=True, total_files=len(notes))


def restore(index: Index, name: str) -> dict[str, str | None]:
    with changing(index):
        restored = trash.restore(index.folder, name)
        with indexing():
            index.refresh(restored)
    return restored


def move(
    index: Index, name: str, folder: str | None, path: str | None, is_directory: bool
) -> Moved:
    def moved(source: str, target: str, total: int, updated: list[str]) -> Moved:
        fields = {"file_path": target} if is_directory else named(indexed(index, target))
        places = {"source": source, "destination": target}
        return Moved(**fields, **places, moved=True, total_files=total, updated_files=updated)

    with _locked(index):
        done = moving.finish(index)
        source, notes = _chosen(index, name, is_directory)
        # After a crash the same call comes again, by a name that the note may no longer have.
        is_repeated = done and source in (None, done.target)
        if (
            done
            and is_repeated
            and done.target == placing.destination(index, done.source, folder, path, is_directory)
        ):
            return moved(done.source, done.target, len(done.notes), done.changed)
        if not source:
            return Moved(moved=False, source=name, error=NOT_FOUND)
        if (target := placing.destination(index, source, folder, path, is_directory)) == source:
            return moved(source, target, len(notes), [])
        if index.folder.occupied(placing.as_spelled(index, target), source):
            return Moved(moved=False, source=source, destination=target, error="DESTINATION_EXISTS")
        return moved(source, target, len(notes), moving.move(index, source, target).changed)


@contextlib.contextmanager
def changing(index: Index) -> Iterator[None]:
    """Hold the lock, and first finish any move that a crash cut short."""
    with _locked(index):
        try:
            moving.finish(index)
        except (OSError, RecurgentError) as error:
            notice_once(f"an earlier move of notes cannot be finished yet: {error}")
        yield


@contextlib.contextmanager
def _locked(index: Index) -> Iterator[None]:
    try:
        with index.project.locked():
            yield
    except OSError as error:
        raise ToolError(
            "WRITE_FAILED", f"{error.filename or index.folder.root}: {error.strerror}."
        ) from error


def _revised(index: Index, note: Note, change: Callable[[File], Saved]) -> dict[str, Any]:
    def attempt() -> dict[str, Any]:
        if not (file := index.folder.read(note.path)):
            raise ToolError("NOTE_CHANGED", f"Something else has just removed {note.path}.")
        return _saved(index, note.path, bytes(change(file)), file)

    return retrying(attempt)


def _saved(index: Index, path: str, data: bytes, old: File | None) -> dict[str, Any]:
    """Write and index a note, and give what a reply says of it."""
    place = save(index.folder, path, data, old)
    with indexing():
        return named(indexed(index, path)) | {"checksum": checksum(data)} | _way_back(index, place)


def _way_back(index: Index, place: str | None) -> dict[str, Any]:
    command = place and trash.restore_command(index.folder, place)
    return {"trash_path": place, "restore_command": command}


def _chosen(index: Index, name: str, is_directory: bool) -> tuple[str | None, list[Note]]:
    """The path of the note or folder of that name, and the notes there."""
    if not is_directory:
        opened = open_note(index, name, exact=True)
        return (opened.note.path, [opened.note]) if opened else (None, [])
    if (directory := index.folder.checked(name)) == ".":
        raise UsageError("Name a folder within the project, not the project itself.")
    index.sync()
    notes = index.notes("substr(path, 1, length(?1)) = ?1", f"{directory}/")
    return directory if (index.folder.root / directory).is_dir() else None, notes


def _front_matter_of_new(
    index: Index, path: str, values: dict[str, Any], is_named_by_title: bool
) -> str:
    head = {"title": None, "type": "note", "permalink": None} | values
    wanted = frontmatter.spelled(head["permalink"]) or names.permalink_for(path)
    head["permalink"] = names.first_free(wanted, lambda it: index.notes("permalink = ?", it))
    if is_named_by_title and names.title_from(path) != names.stem(title := values["title"]):
        # Obsidian knows a note by its file's name and its aliases, and never by its title.
        front = frontmatter.FrontMatter(head)
        head[front.spelling("aliases")] = [*dict.fromkeys([*frontmatter.aliases_of(front), title])]
    return frontmatter.block_of(head)


def _overwritten(saved: Saved, values: dict[str, Any], body: str) -> Saved:
    front, size = frontmatter.parse(saved.text), len(saved.text)
    if front.broken or not front.end:
        return saved.spliced([Splice(0, size, f"{frontmatter.block_of(values)}\n{body}")])
    gap = "\n" if saved.text[: front.end].endswith("\n") else "\n\n"
    new_body = Splice(front.end, size, gap + body)
    return saved.spliced([*frontmatter.setting(saved.text, values), new_body])


def _discreet(path: str, content: str) -> str:
    """Basic Memory's plugin captures conversations as ordinary edits, which nobody has read."""
    is_captured = names.DAILY_CONVERSATIONS.fullmatch(posixpath.basename(path))
    return redact_secrets(content) if is_captured else content


def _without_own(metadata: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in metadata.items() if key not in _OWN_KEYS}


def _expect(file: File | None, expected: str | None) -> None:
    if expected and expected.lower() != (file and checksum(file.data)):
        raise ToolError(
            "NOTE_CHANGED", "The note no longer has that checksum. Read it again, then retry."
        )
