"""What a move must change in links so that each still leads where it did."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from ...errors import UsageError
from ...tools import context
from . import frontmatter, links, markdown, names
from .folder import Scan, require_writable
from .index import Index
from .links import Link
from .lookup import prefix_of
from .saved import Saved, Splice, clean
from .tables import Note
from .targets import Targets

#: All the links of a file as they are written, before a move and after it.
Spellings = tuple[list[str], list[str]]

_NOT_IN_WIKILINKS = re.compile(r"[#^\[\]|]")


def respelled(path: str, saved: Saved, spellings: Spellings) -> Saved:
    """The file with its links as they should be after the move. Doing it twice changes nothing."""
    found, (before, after) = links.in_file(path, saved.text), spellings
    now = [link.written for link in found]
    if now not in (before, after):  # Somebody has edited the file since the move was planned.
        changed = dict(zip(before, after, strict=True))
        after = [changed.get(written, written) for written in now]
    return saved.spliced(
        Splice(link.start, link.start + len(link.written), new)
        for link, new in zip(found, after, strict=True)
        if new != link.written
    )


class Relinking:
    """The plan for one move of a note or a folder. It reads, and writes nothing."""

    def __init__(self, index: Index, scan: Scan, source: str, target: str) -> None:
        self._index, self._paths = index, [*scan.notes, *scan.others]
        self._source, self._target = source, target
        #: The new path of each file that moves.
        self.moved = {path: new for path in self._paths if (new := self._new_path(path)) != path}
        self.notes = index.notes(
            "path IN (SELECT value FROM json_each(?))", json.dumps([*self.moved])
        )
        self._moved_notes = {note.id: self._as_moved(note) for note in self.notes}
        self._renamed = defaultdict(list)
        for note in self._moved_notes.values():
            self._renamed[names.key(note.path)].append(note)
        self._before = _targets(index, index.named, self._paths)
        self._after = _targets(index, self._named_after, map(self._new_path, self._paths))

    def spellings(self, undone: dict[str, Spellings]) -> dict[str, Spellings]:
        """The links of each file, by its new path. `undone` has those of a move being reversed."""
        planned, paths = {}, sorted({*self._linking_files(), *undone.keys() & self._paths})
        with context.tracking("finding links", len(paths)) as progress:
            for done, path in enumerate(paths):
                progress(done)
                if not (file := self._index.folder.read(path)):
                    continue
                saved = Saved.of(file.data)
                found = links.in_file(path, saved.text)
                before = [link.written for link in found]
                original, left = undone.get(path, ([], []))
                former = original if left == before else [None] * len(found)
                after = [self._spelling(*each, path) for each in zip(found, former, strict=True)]
                if after != before:
                    require_writable(path, file)
                    _verify(path, saved, (before, after))
                planned[self._new_path(path)] = before, after
        return planned

    def _linking_files(self) -> list[str]:
        """The files that move, and those that link by a name that a moved file has or gets."""
        canvases = [path for path in self._paths if path.lower().endswith(links.CANVAS)]
        if self._source not in self.moved or markdown.is_attachment(names.stem(self._source)):
            # The index has no links to folders and attachments, so any note may hold one.
            return [*(note.path for note in self._index.notes("1")), *canvases]
        keys = {names.key(path) for pair in self.moved.items() for path in pair}
        listed = "IN (SELECT value FROM json_each(?1))"
        linking = self._index.notes(
            f"id IN (SELECT note FROM items WHERE key {listed} OR page_key {listed})",
            json.dumps([*keys]),
        )
        return [*(note.path for note in self.notes + linking), *canvases]

    def _spelling(self, link: Link, former: str | None, source: str) -> str:
        """`former` is how the link was written before the move that this one reverses."""
        if not (found := _follow(self._before, link, source)):
            return self._to_unlisted(link, source) if former is None else former
        name, old = found
        wanted, new_source = self._new_path(old), self._new_path(source)
        if former is not None:
            then = _follow(self._after, link._replace(written=former), new_source)
            if then[1] == wanted if then else former == link.written:
                return former
        is_by_file = link.kind == "path" or self._before.file(name, source) is not None
        is_relative = _is_relative(link, name, source, old)
        holds = _follow(self._after, link, new_source) == (name, wanted)
        if holds and is_by_file:
            holds = (
                self._after.file(name, new_source) == wanted
                and posixpath.basename(old) == posixpath.basename(wanted)
                and (not is_relative or _is_relative(link, name, new_source, wanted))
                and (
                    is_relative
                    or "/" in name
                    or self._after.rivals(name) <= self._before.rivals(name)
                )
            )
        if holds:
            return link.written
        new = self._name_for(link, name, new_source, wanted, is_relative)
        if link.kind == "wiki" and {*_NOT_IN_WIKILINKS.findall(new)} - {*name}:
            raise UsageError(
                f"{source} links to {old}, and a link cannot name {wanted}. "
                "Choose a name without # ^ [ ] or |."
            )
        return _with_heading(link, name, new)

    def _to_unlisted(self, link: Link, source: str) -> str:
        """A link to a folder, or to a file that is hidden or ignored, is a plain path."""
        name, root = names.page_of(link.target), self._index.folder.root
        starts = [(posixpath.dirname(source), posixpath.dirname(self._new_path(source))), ("", "")]
        if name.startswith("/"):
            starts = [("", "")]
        elif not link.is_markdown:
            starts.reverse()  # A wikilink's path starts at the root before it starts at its note.
        exists = os.path.lexists if link.is_markdown else os.path.isfile
        for start, new_start in starts:
            old = posixpath.normpath(posixpath.join(start, name.lstrip("/")))
            if exists(root / old):
                new = self._new_path(old)
                if new == posixpath.normpath(posixpath.join(new_start, name.lstrip("/"))):
                    break
                new = Path(os.path.relpath(root / new, root / new_start)).as_posix()
                new = "/" * name.startswith("/") + new + "/" * name.endswith("/")
                return _with_heading(link, name, new)
        return link.written

    def _name_for(self, link: Link, name: str, source: str, path: str, is_relative: bool) -> str:
        """How `source` can name `path`, in the manner of `name` if that leads nowhere else."""
        whole = clean(names.stem(path) if names.stem(name) == name else path)
        short = posixpath.basename(whole)
        choices = [whole, f"/{whole}"]
        if is_relative:
            relative = posixpath.relpath(f"/{whole}", f"/{posixpath.dirname(clean(source))}")
            dotted = name.startswith("./") and not relative.startswith("../")
            choices = [f"./{relative}" if dotted else relative]
        elif name.startswith("/"):
            choices = [f"/{whole}"]
        elif link.kind == "path":
            choices = [whole]
        elif "/" not in name and self._after.rivals(short) == 1:
            choices = [short]
        return next((it for it in choices if self._after.file(it, source) == path), choices[0])

    def _new_path(self, path: str) -> str:
        is_moved = f"{path}/".startswith(f"{self._source}/")
        return self._target + path[len(self._source) :] if is_moved else path

    def _as_moved(self, note: Note) -> Note:
        path = self.moved[note.path]
        title = names.title_from(path) if note.title == names.title_from(note.path) else note.title
        return note._replace(path=path, title=title, place=names.slug(path))

    def _named_after(self, name: str) -> list[Note]:
        notes = [*self._index.named(name), *self._renamed[names.key(name)]]
        return [*{note.id: self._moved_notes.get(note.id, note) for note in notes}.values()]


def _targets(index: Index, named: Callable[[str], list[Note]], paths: Iterable[str]) -> Targets:
    files = defaultdict(list)
    for path in paths:
        files[names.title_from(path).lower()].append(path)
    return Targets(prefix_of(index), named, lambda name: files[names.title_from(name).lower()])


def _follow(targets: Targets, link: Link, source: str) -> tuple[str, str] | None:
    if link.kind != "path":
        return targets.follow(link.target, source)
    path = targets.file(f"/{link.target}", source)
    return (link.target, path) if path else None


def _is_path(name: str, path: str) -> bool:
    return clean(path).lower() in (name.lower(), f"{name.lower()}.md")


def _with_heading(link: Link, name: str, new: str) -> str:
    """The link's target with `new` in place of `name`."""
    heading = "" if name == link.target else link.written[link.written.find("#") :]
    return link.spelling_of(new) + heading


def _is_relative(link: Link, name: str, source: str, path: str) -> bool:
    """Whether the link starts at its own folder. Other programs read Markdown links only so."""
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(clean(source)), name))
    if link.kind == "path" or not _is_path(joined, path):
        return False
    return link.is_markdown or ("/" in name and not _is_path(name, path))


def _verify(path: str, saved: Saved, spellings: Spellings) -> None:
    """Refuse the move, before anything has changed, if this file could not follow it."""
    try:
        new = respelled(path, saved, spellings)
        bytes(new)
    except UsageError as error:
        raise UsageError(f"The links in {path} cannot be updated. {error}") from error
    breaks = frontmatter.parse(new.text).broken > frontmatter.parse(saved.text).broken
    if breaks or [link.written for link in links.in_file(path, new.text)] != spellings[1]:
        raise UsageError(
            f"The links in {path} cannot hold that name. Put the links in its front matter in "
            "quotes, or choose a plainer name."
        )
