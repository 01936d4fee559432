"""From a name, as a caller or a link gives it, to a note."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from ...storage.files import stamp_of
from ...tools import ToolError
from . import names, projects
from .folder import File
from .index import Index, index_of
from .saved import Saved, clean
from .tables import Note


class Opened(NamedTuple):
    note: Note
    file: File
    saved: Saved


def locate(identifier: str, project: str | None, reading: bool = False) -> tuple[Index, str]:
    """The index to look in, and the bare name. A `project` that is given is never left."""
    name, chosen = names.bare(identifier), projects.resolve(project)
    first, separator, rest = name.partition("::")
    if separator and (named := projects.find(first)) and (not project or named == chosen):
        return index_of(named), rest
    index = index_of(chosen)
    first, _, rest = name.partition("/")
    if reading and rest and not project and (named := projects.find(first)) and named != chosen:
        here = matching(index, name) or index.notes("permalink GLOB ? LIMIT 1", f"{first}/*")
        return (index, name) if here else (index_of(named), rest)
    return index, name


def open_note(index: Index, name: str, exact: bool) -> Opened | None:
    """The note as it is on disk this moment. An `exact` name must be one note's alone."""
    for is_last in (False, False, True):
        found = matching(index, name, exact)
        if exact and len(found) > 1:
            raise ToolError(
                "AMBIGUOUS_IDENTIFIER",
                f"`{name[:200]}` names {len(found)} notes. Use a permalink: "
                f"{', '.join(note.permalink for note in found[:10])}.",
            )
        if not found:
            index.sync()  # It may have been saved a moment ago.
            if not matching(index, name, exact):
                return None
            continue
        path = found[0].path
        file = index.folder.read(path)
        known = index.query("SELECT * FROM files WHERE path = ?", [path])
        if file and (is_last or [row[1:4] for row in known] == [stamp_of(file.status)]):
            return Opened(found[0], file, Saved.of(file.data))
        index.refresh([path])
    return None


def matching(index: Index, name: str, exact: bool = False) -> list[Note]:
    """The notes that `name` fits best, the nearest to the root first."""
    return _best(index.named(name), name, prefix_of(index), exact)


def linked(index: Index, target: str, source: Note) -> Note | None:
    """The note that `[[target]]` means where `source` is."""
    for name in pages_of(target):
        notes = {note.path: note for note in index.named(name)}
        if path := file_linked(name, source.path, notes) or note_linked(
            name, source.path, notes.values(), prefix_of(index)
        ):
            return notes[path]
    return None


def pages_of(target: str) -> list[str]:
    """What a link may name: a `#` in it is a part of the name, or else begins a heading."""
    return [
        *dict.fromkeys(each.removeprefix("memory://") for each in (target, names.page_of(target)))
    ]


def file_linked(name: str, source: str, paths: Collection[str]) -> str | None:
    """The file that a link names by its path: beside `source`, from the root, or by its end."""
    folder, is_relative = posixpath.dirname(source), name.startswith(("./", "../"))
    for place in [folder, ""] if "/" in name and not is_relative else [folder]:
        wanted = clean(posixpath.normpath(posixpath.join(place, name))).lstrip("/")
        if found := [path for path in paths if is_path(wanted, path)]:
            return min(found, key=lambda path: (not clean(path).startswith(wanted), path))
    depth = name.count("/") + 1
    found = [path for path in paths if is_path(name, "/".join(path.split("/")[-depth:]))]
    return min(found, key=lambda path: _distance(folder, path), default=None)


def is_path(name: str, path: str) -> bool:
    """Links ignore case, and may leave out `.md`."""
    return clean(path).casefold() in (name.casefold(), f"{name.casefold()}.md")


def note_linked(name: str, source: str, notes: Iterable[Note], prefix: str) -> str | None:
    """The path of the note that a link names by its permalink, title or alias."""
    found = (note.path for note in _best([*notes], names.bare(name), prefix, exact=False))
    return min(found, key=lambda path: _distance(posixpath.dirname(source), path), default=None)


def _distance(folder: str, path: str) -> tuple[int, int, str]:
    """The same folder comes first, then those above it, then those within it."""
    theirs = posixpath.dirname(path)
    if not theirs or f"{folder}/".startswith(f"{theirs}/"):
        return 0, -len(theirs), path
    return 1 if theirs.startswith(f"{folder}/") else 2, len(path), path


def _best(notes: list[Note], name: str, prefix: str, exact: bool) -> list[Note]:
    for fits in _tests(name, prefix, exact) if notes else ():
        if found := [*filter(fits, notes)]:
            return sorted(found, key=lambda note: (len(note.path), note.path))
    return []


def prefix_of(index: Index) -> str:
    """What permalinks in this project may or may not begin with."""
    return f"{names.slug(index.project.name)}/"


def _tests(name: str, prefix: str, exact: bool) -> Iterator[Callable[[Note], bool]]:
    """From the surest to the loosest."""
    short = name.removeprefix(prefix)
    yield lambda note: name in (note.permalink, clean(note.path))
    yield lambda note: note.title == name
    yield lambda note: note.permalink.removeprefix(prefix) == short
    yield lambda note: short in (clean(note.path), names.stem(clean(note.path)))
    plain = {names.plain(name), names.plain(short)}
    yield lambda note: names.plain(note.path) in plain or names.plain(note.title) in plain
    yield lambda note: names.plain(posixpath.basename(note.path)) in plain
    yield lambda note: not plain.isdisjoint(map(names.plain, note.aliases.splitlines()))
    if not exact:
        slug = names.slug(name).strip("/").removeprefix(prefix)
        yield lambda note: slug in (note.permalink.removeprefix(prefix), note.place)
        yield lambda note: note.place.endswith(f"/{slug}")
