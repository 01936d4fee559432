"""What a move must change in links so that each still leads where it did."""

from __future__ import annotations

import functools
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from ...errors import UsageError
from ...tools import context
from . import frontmatter, links, markdown, names
from .folder import Scan, is_note, require_writable
from .index import Index
from .links import Link
from .lookup import file_linked, is_path, note_linked, pages_of, prefix_of
from .saved import Saved, Splice, clean
from .tables import Note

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
        #: The new path of each file that moves.
        self.moved = {
            path: target + path[len(source) :]
            for path in self._paths
            if path == source or path.startswith(f"{source}/")
        }
        self.notes = index.notes(
            "path IN (SELECT value FROM json_each(?))", json.dumps([*self.moved])
        )
        self._moved_notes = {note.id: self._as_moved(note) for note in self.notes}
        self._renamed = defaultdict(list)
        for note in self._moved_notes.values():
            self._renamed[names.key(note.path)].append(note)
        named = functools.cache(index.named)
        self._before = _Vault(self._paths, named, prefix_of(index))
        self._after = _Vault(
            map(self._new_path, self._paths),
            lambda n: self._named_after(n, named(n)),
            prefix_of(index),
        )

    def spellings(self, undone: dict[str, Spellings]) -> dict[str, Spellings]:
        """By each file's new path. `undone` is the plan of the move that this one reverses."""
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
        """Those that move, and those with a link by a name that a moved file has or gets."""
        canvases = [path for path in self._paths if path.lower().endswith(links.CANVAS)]
        if any(not is_note(p) or markdown.is_attachment(names.stem(p)) for p in self.moved):
            # The index has no links to attachments, so any note may hold one.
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
        if not (found := self._before.follow(link, source)):
            return link.written
        name, old = found
        wanted, new_source = self._new_path(old), self._new_path(source)
        if former is not None:
            then = self._after.follow(link._replace(written=former), new_source)
            if then[1] == wanted if then else former == link.written:
                return former
        is_by_file = link.kind == "path" or self._before.file(name, source) is not None
        is_relative = _is_relative(link, name, source, old)
        holds = self._after.follow(link, new_source) == (name, wanted)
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
        heading = "" if name == link.target else link.written[link.written.find("#") :]
        return link.spelling_of(new) + heading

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
        return self.moved.get(path, path)

    def _as_moved(self, note: Note) -> Note:
        path = self.moved[note.path]
        title = names.title_from(path) if note.title == names.title_from(note.path) else note.title
        return note._replace(path=path, title=title, place=names.slug(path))

    def _named_after(self, name: str, before: list[Note]) -> list[Note]:
        return [self._moved_notes.get(n.id, n) for n in before] + self._renamed[names.key(name)]


class _Vault:
    """The files and notes of a project as links see them, either before a move or after it."""

    def __init__(
        self, paths: Iterable[str], named: Callable[[str], list[Note]], prefix: str
    ) -> None:
        self._named, self._prefix = named, prefix
        self._files: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._files[_file_key(path)].append(path)

    def follow(self, link: Link, source: str) -> tuple[str, str] | None:
        """The part of the link that names a file, and that file's path."""
        for name in pages_of(link.target):
            if link.kind == "path":
                path = self.file(f"/{name}", source)
            else:
                path = self.file(name, source)
                path = path or note_linked(name, source, self._named(name), self._prefix)
            if path:
                return name, path
        return None

    def file(self, name: str, source: str) -> str | None:
        return file_linked(name, source, self._files[_file_key(name)])

    def rivals(self, name: str) -> int:
        """How many files have this name, in whatever folder."""
        return len(self._files[_file_key(name)])


def _file_key(path: str) -> str:
    return names.title_from(path).casefold()


def _is_relative(link: Link, name: str, source: str, path: str) -> bool:
    """Whether the link starts at its own folder. Other programs read Markdown links only so."""
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(clean(source)), name))
    if link.kind == "path" or not is_path(joined, path):
        return False
    return link.is_markdown or ("/" in name and not is_path(name, path))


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
