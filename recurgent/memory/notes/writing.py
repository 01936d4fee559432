"""Every change to a note. Each holds the project's lock from reading the file to indexing it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from ...errors import UsageError
from ...tools import ToolError
from . import frontmatter, names, tables
from .edits import Edit
from .folder import File, same_name
from .index import Index
from .lookup import matching, open_note, prefix_of
from .results import Deleted, Edited, Moved, Written
from .saved import Saved, Splice, clean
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
    title, content = clean(title).strip(), clean(content).removeprefix("\ufeff")
    given = frontmatter.parse(content)
    if given.broken:
        raise UsageError(
            "The front matter in `content` is not YAML. Quote values with `: ` in them."
        )
    kind = given.values.get("type") or note_type or metadata.get("type")
    values = given.values | _without_own(metadata) | {"title": title}
    values |= {"type": kind} if kind else {}
    body = given.body(content)
    body += "" if body.endswith("\n") or not body else "\n"
    with _changing(index):
        path = _as_spelled(index, _within(index, directory, names.file_name(stem or title)))
        old = index.folder.read(path)
        if old and not (overwrite or expected_checksum):
            return Written(
                **named(_indexed(index, path)),
                checksum=checksum(old.data),
                action="conflict",
                error="NOTE_ALREADY_EXISTS",
            )
        _expect(old, expected_checksum)
        if old:
            data = bytes(_overwritten(Saved.of(old.data), values, body))
        else:
            wanted = frontmatter.spelled(values.get("permalink")) or names.slug(path)
            head = {"title": title, "type": "note", "permalink": None} | values
            head["permalink"] = _free_permalink(index, wanted)
            data = f"{frontmatter.block_of(head)}\n{body}".encode()
        index.folder.write(path, data, old)
        with _saved():
            note = _indexed(index, path)
    return Written(**named(note), checksum=checksum(data), action="updated" if old else "created")


def edit(
    index: Index, name: str, change: Edit, metadata: dict[str, Any], expected_checksum: str | None
) -> Edited:
    if None in metadata.values():
        raise UsageError("`metadata` takes no nulls. Remove a key with find_replace.")
    with _changing(index):
        opened = open_note(index, name, exact=True)
        if opened:
            _expect(opened.file, expected_checksum)
            saved = change.applied_to(opened.saved)
            data = bytes(saved.spliced(frontmatter.setting(saved.text, _without_own(metadata))))
            if data != opened.file.data:
                index.folder.write(opened.note.path, data, opened.file)
            with _saved():
                fields = named(_indexed(index, opened.note.path)) | {"checksum": checksum(data)}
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
    with _changing(index):
        if not (file := index.folder.read(note.path)):
            raise ToolError("NOTE_CHANGED", f"Something else has just removed {note.path}.")
        if (data := bytes(change(Saved.of(file.data)))) != file.data:
            index.folder.write(note.path, data, file)
        with _saved():
            return _indexed(index, note.path)


def delete(index: Index, name: str, is_directory: bool) -> Deleted:
    with _changing(index):
        notes = _chosen(index, name, is_directory)
        for note in notes:
            (index.folder.root / note.path).unlink(missing_ok=True)
        with _saved():
            index.refresh(note.path for note in notes)
        if is_directory and notes:
            index.folder.prune(index.folder.checked(name))
    if not notes:
        return Deleted(deleted=False, error=NOT_FOUND)
    fields = {"file_path": name} if is_directory else named(notes[0])
    return Deleted(**fields, deleted=True, total_files=len(notes))


def move(
    index: Index, name: str, folder: str | None, path: str | None, is_directory: bool
) -> Moved:
    root = index.folder.root
    with _changing(index):
        if not (notes := _chosen(index, name, is_directory)):
            return Moved(moved=False, source=name, error=NOT_FOUND)
        source = index.folder.checked(name) if is_directory else notes[0].path
        if path is None or path.endswith("/"):
            target = _within(index, path or folder or "", posixpath.basename(source))
        elif is_directory or names.stem(path) != path:
            target = index.folder.checked(path)
        elif (root / index.folder.checked(path)).is_dir():
            target = _within(index, path, posixpath.basename(source))
        else:
            target = index.folder.checked(f"{path}.md")
        moved = Moved(moved=False, source=source, destination=target)
        if target != source:
            if index.folder.occupied(_as_spelled(index, target), source):
                return moved.model_copy(update={"error": "DESTINATION_EXISTS"})
            if target.startswith(f"{source}/"):
                raise UsageError(f"{source} cannot be moved into itself.")
            paths = [index.folder.checked(target + note.path[len(source) :]) for note in notes]
            (root / target).parent.mkdir(parents=True, exist_ok=True)
            os.rename(root / source, root / target)
            with _saved():
                index.refresh(paths, moved_from=[note.path for note in notes])
        fields = {"file_path": target} if is_directory else named(_indexed(index, target))
    return moved.model_copy(update=fields | {"moved": True, "total_files": len(notes)})


@contextlib.contextmanager
def _changing(index: Index) -> Iterator[None]:
    try:
        with index.project.locked():
            yield
    except OSError as error:
        raise ToolError(
            "WRITE_FAILED", f"{error.filename or index.folder.root}: {error.strerror}."
        ) from error


@contextlib.contextmanager
def _saved() -> Iterator[None]:
    """For indexing what is on the disk already. A caller who tried again would append twice."""
    try:
        yield
    except UsageError as error:
        said = f"The change is saved, so do not repeat it. The index lags behind: {error}"
        raise ToolError("SAVED_NOT_INDEXED", said) from error


def _chosen(index: Index, name: str, is_directory: bool) -> list[Note]:
    if not is_directory:
        return [opened.note] if (opened := open_note(index, name, exact=True)) else []
    if (directory := index.folder.checked(name)) == ".":
        raise UsageError("Name a folder within the project, not the project itself.")
    index.sync()
    return index.notes("substr(path, 1, length(?1)) = ?1", f"{directory}/")


def _within(index: Index, directory: str, name: str) -> str:
    directory = clean(directory).strip().rstrip("/")
    return index.folder.placed(f"{directory}/{name}" if directory else name)


def _as_spelled(index: Index, path: str) -> str:
    """The existing file's path, if it differs only in case or in how accents are written."""
    notes = index.notes("id IN (SELECT note FROM names WHERE key = ?)", names.key(path))
    return same_name(path, [note.path for note in notes])


def _indexed(index: Index, path: str) -> Note:
    index.refresh([path])
    if not (found := index.notes("path = ?", path)):
        raise ToolError("NOTE_CHANGED", f"Something else has just removed {path}.")
    return found[0]


def _free_permalink(index: Index, wanted: str) -> str:
    free = (each for each in tables.candidates(wanted) if not index.notes("permalink = ?", each))
    return next(free)


def _overwritten(saved: Saved, values: dict[str, Any], body: str) -> Saved:
    front, size = frontmatter.parse(saved.text), len(saved.text)
    if front.broken or not front.end:
        return saved.spliced([Splice(0, size, f"{frontmatter.block_of(values)}\n{body}")])
    gap = "\n" if saved.text[: front.end].endswith("\n") else "\n\n"
    new_body = Splice(front.end, size, gap + body)
    return saved.spliced([*frontmatter.setting(saved.text, values), new_body])


def _without_own(metadata: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in metadata.items() if key not in _OWN_KEYS}


def _expect(file: File | None, expected: str | None) -> None:
    if expected and expected.lower() != (file and checksum(file.data)):
        raise ToolError(
            "NOTE_CHANGED", "The note no longer has that checksum. Read it again, then retry."
        )
