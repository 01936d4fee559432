"""From a name, as a caller or a link gives it, to a note."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...storage.files import stamp_of
from ...tools import ToolError
from . import names, projects
from .folder import File
from .index import Index, index_of
from .saved import Saved, clean
from .tables import Note


class Opened(NamedTuple):
    """A note's row in the index, with its file as it was just read."""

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
                f"`{name[:200]}` names {len(found)} notes. Use a path: "
                f"{', '.join(note.path for note in found[:10])}.",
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
    return best_fits(index.named(name), name, prefix_of(index), exact)


def best_fits(notes: list[Note], name: str, prefix: str, exact: bool) -> list[Note]:
    for fits in _tests(name, prefix, exact) if notes else ():
        if found := [*filter(fits, notes)]:
            return sorted(found, key=lambda note: (len(note.path), note.path))
    return []


def prefix_of(index: Index) -> str:
    """What permalinks in this project may or may not begin with."""
    return f"{names.slug(index.project.name)}/"


def _tests(name: str, prefix: str, exact: bool) -> Iterator[Callable[[Note], bool]]:
    """The ways in which a name can fit a note, from the surest to the loosest."""
    short = name.removeprefix(prefix)
    yield lambda note: name == clean(note.path)
    if exact and name == name.lower():
        # A moved note keeps its permalink, which may since have become another note's path.
        yield lambda note: name in (note.permalink, names.stem(clean(note.path)).lower())
    yield lambda note: name == note.permalink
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
