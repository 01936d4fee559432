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
from ...storage.files import DEVICE_NAME, Stamp, stamp_of
from ...tools import ToolError
from ..ignoring import TOOL_FOLDERS, TOOL_MARKS, verdicts_of
from .saved import Saved, clean

NOTE_LIMIT = 8 * 2**20
IGNORE_FILE = ".recurgentignore"

_BY_A_TOOL, IGNORED = "a tool's folder", f"listed in {IGNORE_FILE}"
_UNUSABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
# With these flags, opening follows no link, and does not wait on a pipe that has a note's name.
_CAREFULLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
# What `write_atomically` leaves if it is killed. A young one may be in use under another lock.
_PARTIAL, _ABANDONED_SECONDS = re.compile(r"\.[0-9a-f]{16}\.partial"), 60
_ENTRIES_BETWEEN_PAUSES = 100


class Scan(NamedTuple):
    """What one look at every file of a project found."""

    #: By the monotonic clock.
    started: float
    notes: dict[str, Stamp]
    #: The unfinished files of writers that were killed.
    leftovers: list[str]
    #: The notes and folders that are left out, each with the reason.
    skipped: dict[str, str]
    #: The files that are not notes, which links may lead to.
    others: list[str]


class File(NamedTuple):
    """A file's bytes, and its status when they were read."""

    data: bytes
    status: os.stat_result


def is_note(path: str) -> bool:
    return path[-3:].lower() == ".md"


def require_writable(path: str, file: File) -> None:
    if not file.status.st_mode & 0o222:
        raise ToolError("NOTE_READ_ONLY", f"{path} is read-only. Make it writable first.")


def refuse_if_large(size: int, path: str = "it") -> None:
    if size > NOTE_LIMIT:
        raise UsageError(f"A note may have {NOTE_LIMIT // 2**20} MiB at most. Split {path}.")


def same_name(name: str, existing: list[str]) -> str:
    """The one that macOS or Windows would take `name` for, or else `name`."""
    if name in existing:
        return name
    wanted = clean(name).casefold()
    return min((each for each in existing if clean(each).casefold() == wanted), default=name)


class Folder:
    """The folder of a project. Its paths are relative, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def scan(self, pause: Callable[[], None] = lambda: None) -> Scan:
        """Every file. Links are not followed: what they lead to is either outside or met anyway."""
        scan, waiting = Scan(time.monotonic(), {}, [], {}, []), [""]
        ignored, seen = self._ignored(), 0
        while waiting:
            prefix = waiting.pop()
            try:
                entries = [*os.scandir(self.root / prefix)]
            except OSError as error:
                scan.skipped[prefix] = str(error.strerror)
                continue
            if prefix and not TOOL_MARKS.isdisjoint(entry.name for entry in entries):
                scan.skipped[prefix] = _BY_A_TOOL
                continue
            for entry in entries:
                if not (seen := seen + 1) % _ENTRIES_BETWEEN_PAUSES:
                    pause()
                with suppress(OSError):  # It went away just now.
                    is_folder = entry.is_dir(follow_symlinks=False)
                    path = f"{prefix}{entry.name}/" if is_folder else prefix + entry.name
                    if reason := _reason_to_skip(entry) or (ignored(path) and IGNORED):
                        if _is_leftover(entry):
                            scan.leftovers.append(path)
                        elif is_folder or is_note(path) or entry.is_symlink():
                            scan.skipped[path] = reason
                    elif is_folder:
                        waiting.append(path)
                    elif is_note(path) and entry.is_file():
                        scan.notes[path] = stamp_of(entry.stat(follow_symlinks=False))
                    else:
                        scan.others.append(path)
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
        # An absolute path is not even looked up, since Windows would reach out to a share.
        is_absolute = re.match("/|~/|[A-Za-z]:/", given)
        if os.name == "nt" and not is_absolute and any(map(_is_reserved, given.split("/"))):
            raise UsageError(
                f"{path[:100]!r} cannot be the name of a file on Windows, which reserves names "
                'such as CON, a dot or a space at the end, and the characters <>:"|?*.'
            )
        real = self.root if is_absolute else Path(os.path.realpath(self.root / given))
        if is_absolute or not real.is_relative_to(self.root):
            raise ToolError(
                "PATH_OUTSIDE_PROJECT",
                f"{path[:200]!r} leads out of the project. Give a path within it, as `ideas/new`.",
            )
        name = given.rpartition("/")[2]
        if os.name == "nt" and real != self.root and real.name.lower() == name.lower():
            real = real.with_name(name)  # Windows gives the present case, which a move may change.
        inside = real.relative_to(self.root).as_posix()
        if inside != "." and self.skips(inside):
            raise UsageError(
                f"Notes at {path[:200]!r} would never be found: names that start with a dot, "
                f"tools' folders such as node_modules, and what {IGNORE_FILE} lists are skipped."
            )
        return inside

    def placed(self, path: str) -> str:
        """The checked path, with the case of the folders that exist, which a permalink lacks."""
        *folders, name = (inside := self.checked(path)).split("/")
        spelled = ""
        for folder in folders:
            with suppress(OSError), os.scandir(self.root / spelled) as entries:
                existing = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
                folder = same_name(folder, existing)
            spelled += f"{folder}/"
        return inside if spelled + name == inside else self.checked(spelled + name)

    def ignores(self, path: str) -> bool:
        return self._ignored()(path)

    def skips(self, path: str) -> bool:
        parts = path.split("/")
        if any(part[0] == "." or part in TOOL_FOLDERS for part in parts) or self.ignores(path):
            return True
        folders = (os.path.join(self.root, *parts[:depth]) for depth in range(1, len(parts)))
        return any(os.path.lexists(f"{each}/{mark}") for each in folders for mark in TOOL_MARKS)

    def read(self, path: str) -> File | None:
        """The file, if it is a plain one reached by no link. Raises OSError and UsageError."""
        whole = os.path.join(self.root, os.path.normpath(path))
        if os.path.realpath(whole) != whole:
            return None
        try:
            with open(
                whole, "rb", opener=lambda name, how: os.open(name, how | _CAREFULLY)
            ) as file:
                status = os.fstat(file.fileno())
                refuse_if_large(status.st_size, path)
                return File(file.read(), status) if stat.S_ISREG(status.st_mode) else None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def own(self, path: str) -> Path:
        """The whole path of a hidden file that Recurgent keeps in the project."""
        if os.path.realpath(whole := self.root / path) != str(whole):
            raise UsageError(f"{whole} is reached by a symbolic link. Remove the link.")
        return whole

    def occupied(self, path: str, source: str) -> bool:
        """Whether a file other than `source` is at `path`, even where the system ignores case."""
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
            if file := self.read(IGNORE_FILE):
                return _matcher(file.data)
        return _matcher(b"")


def _reason_to_skip(entry: os.DirEntry[str]) -> str | None:
    if entry.name[0] == ".":
        return "hidden"
    if entry.name in TOOL_FOLDERS:
        return _BY_A_TOOL
    if _UNUSABLE.search(entry.name):
        return "its name is not text"
    return "a symbolic link" if entry.is_symlink() else None


def _is_reserved(name: str) -> bool:
    return bool(DEVICE_NAME.match(name) or re.search(r'[<>:"|?*]|[^.][. ]+\Z', name))


def _is_leftover(entry: os.DirEntry[str]) -> bool:
    if not (_PARTIAL.fullmatch(entry.name) and entry.is_file(follow_symlinks=False)):
        return False
    return time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS


@functools.lru_cache(maxsize=16)
def _matcher(patterns: bytes) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    verdict = functools.lru_cache(2**17)(verdicts_of(Saved.of(patterns).text.split("\n")))

    @functools.lru_cache(2**17)
    def is_ignored(path: str) -> bool:
        folders = (path[: slash.end()] for slash in re.finditer("/", path))
        return any(map(verdict, folders)) or bool(verdict(path))

    return is_ignored
