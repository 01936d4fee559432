"""A project's files. Every path goes through here, and none leads out."""

from __future__ import annotations

import functools
import os
import re
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...errors import UsageError
from ...storage.files import Stamp, rewrite, stamp_of
from ...tools import ToolError
from .saved import Saved, clean

NOTE_LIMIT = 8 * 2**20
SKIPPED = frozenset({"node_modules", "venv", "env", "build", "dist", "__pycache__"})

_UNUSABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
# Neither through a link, nor waiting on a pipe that was given a note's name.
_CAREFULLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
# What `write_atomically` leaves if it is killed. A young one may be in use under another lock.
_PARTIAL, _ABANDONED_SECONDS = re.compile(r"\.[0-9a-f]{16}\.partial"), 60
_ENTRIES_BETWEEN_PAUSES = 100


class Scan(NamedTuple):
    #: By the monotonic clock.
    started: float
    notes: dict[str, Stamp]
    #: The unfinished files of writers that were killed.
    leftovers: list[str]


class File(NamedTuple):
    data: bytes
    status: os.stat_result


def refuse_if_large(size: int) -> None:
    if size > NOTE_LIMIT:
        raise UsageError(f"A note may have {NOTE_LIMIT // 2**20} MiB at most. Split it.")


def same_name(name: str, existing: list[str]) -> str:
    """The one that macOS or Windows would take `name` for, or else `name`."""
    if name in existing:
        return name
    wanted = clean(name).casefold()
    return min((each for each in existing if clean(each).casefold() == wanted), default=name)


class Folder:
    """Paths are relative, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def scan(self, pause: Callable[[], None] = lambda: None) -> Scan:
        """Every note. Links are not followed: what they lead to is either outside or met anyway."""
        scan, waiting, ignored, seen = Scan(time.monotonic(), {}, []), [""], self._ignored(), 0
        while waiting:
            prefix = waiting.pop()
            with suppress(OSError), os.scandir(self.root / prefix) as entries:
                for entry in entries:
                    if not (seen := seen + 1) % _ENTRIES_BETWEEN_PAUSES:
                        pause()
                    name = entry.name
                    path = prefix + name
                    try:
                        if name[0] == "." or _UNUSABLE.search(name):
                            if _is_leftover(entry):
                                scan.leftovers.append(path)
                        elif name[-3:].lower() == ".md" and entry.is_file(follow_symlinks=False):
                            if not ignored(path):
                                scan.notes[path] = stamp_of(entry.stat(follow_symlinks=False))
                        elif entry.is_dir(follow_symlinks=False):
                            waiting += (
                                [] if name in SKIPPED or ignored(f"{path}/") else [f"{path}/"]
                            )
                    except OSError:
                        continue  # It went away just now.
        return scan

    def discard(self, leftovers: list[str]) -> None:
        for path in leftovers:
            with suppress(OSError):  # The folder may be read-only.
                (self.root / path).unlink()

    def checked(self, path: str) -> str:
        """The true spelling of a path from a caller, if a note there would be in the project."""
        given = path.replace("\\", "/")
        if _UNUSABLE.search(given) or any(len(part.encode()) > 255 for part in given.split("/")):
            raise UsageError(f"{path[:100]!r} cannot be the name of a file.")
        real = Path(os.path.realpath(self.root / given))
        if re.match("/|~/|[A-Za-z]:/", given) or not real.is_relative_to(self.root):
            raise ToolError(
                "PATH_OUTSIDE_PROJECT",
                f"{path[:200]!r} leads out of the project. Give a path within it, as `ideas/new`.",
            )
        inside = real.relative_to(self.root).as_posix()
        if inside != "." and self.skips(inside):
            raise UsageError(
                f"Notes at {path[:200]!r} would never be found: names that start with a dot, "
                f"{', '.join(sorted(SKIPPED))} and what .gitignore lists are skipped."
            )
        return inside

    def placed(self, path: str) -> str:
        """Checked, and in the folders that exist, which permalinks show only in lower case."""
        *folders, name = (inside := self.checked(path)).split("/")
        spelled = ""
        for folder in folders:
            with suppress(OSError), os.scandir(self.root / spelled) as entries:
                existing = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
                folder = same_name(folder, existing)
            spelled += f"{folder}/"
        return inside if spelled + name == inside else self.checked(spelled + name)

    def skips(self, path: str) -> bool:
        hidden = any(part[0] == "." or part in SKIPPED for part in path.split("/"))
        return hidden or self._ignored()(path)

    def read(self, path: str) -> File | None:
        """None unless it is a plain file, reached by no link. Raises OSError and UsageError."""
        whole = os.path.join(self.root, os.path.normpath(path))
        if os.path.realpath(whole) != whole:
            return None
        try:
            with open(
                whole, "rb", opener=lambda name, how: os.open(name, how | _CAREFULLY)
            ) as file:
                status = os.fstat(file.fileno())
                refuse_if_large(status.st_size)
                return File(file.read(), status) if stat.S_ISREG(status.st_mode) else None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def write(self, path: str, data: bytes, old: File | None) -> None:
        """In place of `old`, whose permissions it takes, or else as a new file."""
        refuse_if_large(len(data))
        whole = self.root / path
        # Editors do not take the lock.
        now = stamp_of(whole.lstat()) if os.path.lexists(whole) else None
        if now != (old and stamp_of(old.status)):
            raise ToolError("NOTE_CHANGED", f"Something else is at {path} now. Read it again.")
        if old and not old.status.st_mode & 0o222:
            raise ToolError("NOTE_READ_ONLY", f"{path} is read-only. Make it writable first.")
        rewrite(whole, data)

    def occupied(self, path: str, source: str) -> bool:
        """Where case does not count, `source` is found under its new spelling too."""
        there = self.root / path
        respelled = path.casefold() == source.casefold() and there.exists()
        return not there.samefile(self.root / source) if respelled else os.path.lexists(there)

    def prune(self, directory: str) -> None:
        """Remove it, and the folders in it, as far as they are empty."""
        for each, _, _ in os.walk(self.root / directory, topdown=False):
            with suppress(OSError):
                os.rmdir(each)

    def _ignored(self) -> Callable[[str], bool]:
        with suppress(OSError, UsageError):
            if file := self.read(".gitignore"):
                return _matcher(file.data)
        return _matcher(b"")


def _is_leftover(entry: os.DirEntry[str]) -> bool:
    if not (_PARTIAL.fullmatch(entry.name) and entry.is_file(follow_symlinks=False)):
        return False
    return time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS


@functools.lru_cache(maxsize=16)
def _matcher(gitignore: bytes) -> Callable[[str], bool]:
    if not gitignore:
        return lambda path: False
    from ..ignoring import spec_of

    spec = spec_of(Saved.of(gitignore).text.split("\n"))
    return functools.lru_cache(maxsize=2**17)(spec.match_file)
