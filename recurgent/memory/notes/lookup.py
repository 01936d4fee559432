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
        if file and (is_last or [row[1:] for row in known] == [stamp_of(file.status)]):
            return Opened(found[0], file, Saved.of(file.data))
        index.refresh([path])
    return None


def matching(index: Index, name: str, exact: bool = False) -> list[Note]:
    """The notes that `name` fits best, the nearest to the root first."""
    notes = index.notes("id IN (SELECT note FROM names WHERE key = ?)", names.key(name))
    for fits in _tests(name, prefix_of(index), exact) if notes else ():
        if found := [*filter(fits, notes)]:
            return sorted(found, key=lambda note: (len(note.path), note.path))
    return []


def linked(index: Index, target: str, source: Note) -> Note | None:
    """The note that `[[target]]` means where `source` is."""
    folder = posixpath.dirname(source.path)

    def distance(note: Note) -> tuple[int, int]:
        theirs = posixpath.dirname(note.path)
        if not theirs or f"{folder}/".startswith(f"{theirs}/"):
            return 0, -len(theirs)
        return 1 if theirs.startswith(f"{folder}/") else 2, len(note.path)

    for name in dict.fromkeys(names.bare(each) for each in (target, names.page_of(target))):
        # `[[plan]]` is the file next door, before it is any other note's title or permalink.
        beside = posixpath.normpath(posixpath.join(folder, name)).lstrip("/")
        if found := matching(index, beside, exact=True) or matching(index, name):
            return min(found, key=distance)
    return None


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
