"""The files of a tree that are to be indexed: those of known kinds that nothing ignores."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...notices import notice_once
from ...storage.files import Stamp, read_text
from ..ignoring import TOOL_FOLDERS, TOOL_MARKS, spec_of, verdicts_of
from . import config, git
from .file_kinds import is_indexed
from .root import NAMES, Root
from .scope import projects

#: A later one overrules an earlier one.
IGNORE_FILES = (".gitignore", ".ignore", ".thothignore", ".recurgentignore")
NEVER = frozenset([".git", ".hg", ".svn", *NAMES])

_IGNORE_FILE_LIMIT = 2**20
_STAMP = operator.attrgetter("st_mtime_ns", "st_ctime_ns", "st_size")


class _Rules(NamedTuple):
    """The ignore patterns of one folder."""

    #: The folder that the patterns are relative to, with a final separator.
    prefix: str
    lines: tuple[str, ...]
    #: Whether a relative path is ignored, or None if no pattern speaks of it.
    verdict: Callable[[str], bool | None]


def stamps_of(paths: Iterable[str]) -> list[Stamp | None]:
    """None for a path that is missing. Each recall asks this of every file, so it is kept lean."""
    stamps: list[Stamp | None] = []
    rest = iter(paths)
    while True:
        try:
            stamps.extend(map(_STAMP, map(os.stat, rest)))
            return stamps
        except OSError:
            stamps.append(None)


def is_settled(stamp: Stamp | None) -> bool:
    """Whether any further change would alter the stamp, which one in the same tick would not."""
    now = time.time_ns()
    ticks = ((at, 10**8 // 2 if at % 10**9 else 2 * 10**9) for at in (stamp or ())[:2])
    return all(abs(now - at) > tick for at, tick in ticks)


class Listing:
    """The files under `top`, which is taken even if it is ignored."""

    def __init__(self, root: Root, top: Path, settings: config.Index) -> None:
        self._root, self._settings = root, settings
        #: The folders and ignore files that decided what is listed, as they were then.
        self._sources: dict[str, Stamp | None] = {}
        self._hidden: set[str] = set()
        self._note(top)
        is_file = top.is_file() and is_indexed(str(top))
        self.paths = [*filter(_is_utf8, self._under(top) if top.is_dir() else [str(top)] * is_file)]

    def is_current(self, settings: config.Index) -> bool:
        """Whether listing again would give the same files, which this finds out far sooner."""
        sources = self._sources
        return settings == self._settings and stamps_of(sources) == [*sources.values()]

    def _note(self, path: str | Path) -> None:
        [stamp] = stamps_of([str(path)])
        self._sources[str(path)] = stamp if is_settled(stamp) else (0, 0, -1)

    def _under(self, top: Path) -> Iterator[str]:
        project = next(each for each in (*projects(self._root), top) if top.is_relative_to(each))
        configured = _rules(str(project), self._settings.ignore)
        seen = {str(self._root.path)}
        pending = [(str(top), self._inherited(top, project))]
        while pending:
            folder, rules = pending.pop()
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            self._note(folder)
            entries = _entries(folder)
            names = {entry.name for entry in entries}
            if folder != str(top) and names & TOOL_MARKS:
                continue
            rules = rules + self._rules_in(folder, names)
            for entry in filter(self._is_wanted, entries):
                with contextlib.suppress(OSError):  # It has just gone, or is a broken link.
                    if not entry.is_dir():
                        is_taken = entry.is_file() and not _ignored(entry.path, rules + configured)
                        if is_taken and is_indexed(entry.path):
                            yield entry.path
                    elif not _ignored(f"{entry.path}/", rules + configured):
                        # Links wait, so that a folder is known by its own name if it has one here.
                        at = 0 if entry.is_symlink() else len(pending)
                        pending.insert(at, (entry.path, rules))

    def _is_wanted(self, entry: os.DirEntry[str]) -> bool:
        if entry.name in NEVER or entry.name in TOOL_FOLDERS:
            return False
        if entry.is_symlink() and not self._settings.follow_symlinks:
            return False
        # Hidden files that git does not track are mostly the state of tools.
        is_shown = entry.name[0] != "." or entry.name == ".github" or entry.path in self._hidden
        return is_shown or self._settings.include_hidden

    def _inherited(self, top: Path, project: Path) -> list[_Rules]:
        """The rules from above `top`, within its repository or else its project."""
        above = [top, *top.parents]
        repository = next((folder for folder in above if (folder / ".git").exists()), None)
        rules = [] if repository else [*self._rules_in(str(project), {".git"})]
        for folder in reversed(above[1 : above.index(repository or project) + 1]):
            rules += self._rules_in(
                str(folder), {*IGNORE_FILES, *[".git"] * (folder == repository)}
            )
        # Unlike a rule's verdict, a spec also matches what lies within an ignored folder.
        checks = (spec_of(it.lines).check_file(f"{top}/".removeprefix(it.prefix)) for it in rules)
        if not [False, *(check.include for check in checks if check.include is not None)][-1]:
            return rules
        # Only the patterns that match `top` give way to its being named.
        return [
            kept
            for prefix, lines, _ in rules
            for name in [f"{top}/".removeprefix(prefix)]
            for kept in _rules(prefix, tuple(x for x in lines if not spec_of([x]).match_file(name)))
        ]

    def _rules_in(self, folder: str, names: set[str]) -> list[_Rules]:
        paths = [Path(folder, name) for name in IGNORE_FILES if name in names]
        if ".git" in names:
            repository = git.repository(Path(folder))
            self._hidden |= repository.hidden
            paths = repository.ignore_files + paths
            for source in repository.sources:
                self._note(source)
        lines = []
        for path in paths:
            self._note(path)
            try:
                lines += read_text(path, _IGNORE_FILE_LIMIT).split("\n") if path.is_file() else []
            except (OSError, ValueError) as error:
                notice_once(f"{path} is not obeyed, as it cannot be read: {error}")
        return _rules(folder, tuple(lines))


def _is_utf8(path: str) -> bool:
    if not (is_utf8 := path.isascii() or path == path.encode(errors="replace").decode()):
        notice_once(f"{path} is left out: its name is not UTF-8")
    return is_utf8


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        notice_once(f"{folder} is left out: {error.strerror}")
        return []


@functools.lru_cache(maxsize=1024)
def _rules(folder: str, lines: tuple[str, ...]) -> list[_Rules]:
    """Verdicts are remembered, because a server lists a tree again for each new file."""
    if not lines:
        return []
    return [_Rules(os.path.join(folder, ""), lines, functools.lru_cache(2**18)(verdicts_of(lines)))]


def _ignored(path: str, rules: list[_Rules]) -> bool:
    for prefix, _, verdict in reversed(rules):
        if (is_ignored := verdict(path.removeprefix(prefix))) is not None:
            return is_ignored
    return False
