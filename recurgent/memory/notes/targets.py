"""Which file a link leads to from the note that holds it."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Callable, Iterable

from . import names
from .index import Index
from .lookup import best_fits, prefix_of
from .saved import clean
from .tables import Note


class Targets:
    """Follows links for one task. It remembers each name, as thousands of files may share one."""

    def __init__(
        self,
        prefix: str,
        notes_named: Callable[[str], list[Note]],
        files_named: Callable[[str], Iterable[str]] | None = None,
    ) -> None:
        """Both functions take a name without folders. Without the second, only notes are files."""
        self._prefix, self._notes_named = prefix, functools.cache(notes_named)
        self._files_named = files_named or (
            lambda name: [it.path for it in self._notes_named(name)]
        )
        self._endings = functools.cache(self._by_ending)
        self._by_file = functools.cache(lambda name: _Nearest(self._ending_in(name)))
        self._by_other_name = functools.cache(self._titled)

    @classmethod
    def of(cls, index: Index) -> Targets:
        return cls(prefix_of(index), index.named)

    def follow(self, target: str, source: str) -> tuple[str, str] | None:
        """The part of a link that names a file, without any `#heading`, and that file's path."""
        target = target.removeprefix("memory://")
        for name in dict.fromkeys([target, names.page_of(target)]):
            if path := self.file(name, source) or self._by_other_name(name).to(source):
                return name, path
        return None

    def file(self, name: str, source: str) -> str | None:
        """The file that a link names by its path: beside `source`, from the root, or by its end."""
        folder, is_relative = posixpath.dirname(source), name.startswith(("./", "../"))
        for start in [folder, ""] if "/" in name and not is_relative else [folder]:
            wanted = clean(posixpath.normpath(posixpath.join(start, name))).lstrip("/")
            if found := self._ending_in(f"/{wanted}"):
                return min(found, key=lambda path: (not clean(path).startswith(wanted), path))
        return self._by_file(name).to(source)

    def rivals(self, name: str) -> int:
        """How many files have this name, in whatever folder."""
        return len(self._ending_in(posixpath.basename(name)))

    def _ending_in(self, name: str) -> list[str]:
        """Links ignore case, and may leave out `.md`. With a first slash, a path is whole."""
        endings, wanted = self._endings(posixpath.basename(name)), name.lower()
        return endings.get(wanted) or endings.get(f"{wanted}.md") or []

    def _by_ending(self, name: str) -> dict[str, list[str]]:
        endings: dict[str, list[str]] = {}
        for path in self._files_named(name):
            parts = clean(f"/{path}").lower().split("/")
            for first in range(len(parts)):
                endings.setdefault("/".join(parts[first:]), []).append(path)
        return endings

    def _titled(self, name: str) -> _Nearest:
        """The notes that a link names by their permalink, title or alias."""
        notes = self._notes_named(posixpath.basename(name))
        return _Nearest(it.path for it in best_fits(notes, names.bare(name), self._prefix, False))


class _Nearest:
    """Of several files, the one in a note's own folder, else above it, else within it, else any."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._in: dict[str, str] = {}
        self._under: dict[str, str] = {}
        for path in sorted(paths, key=lambda path: (len(path), path)):
            self._in.setdefault(posixpath.dirname(path), path)
            for folder in _folders_of(path):
                self._under.setdefault(folder, path)

    def to(self, source: str) -> str | None:
        own, *_ = folders = _folders_of(source)
        above = (self._in[folder] for folder in folders if folder in self._in)
        return next(above, None) or self._under.get(own) or self._under.get("")


def _folders_of(path: str) -> list[str]:
    """From its own up to the root, which is the empty one."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in reversed(range(len(parts)))]


def linked(index: Index, targets: Targets, target: str, source: Note) -> Note | None:
    """The note that `[[target]]` means where `source` is."""
    found = targets.follow(target, source.path)
    return next(iter(index.notes("path = ?", found[1])), None) if found else None
