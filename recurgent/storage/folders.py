"""A folder of small text files, on disk or in memory."""

from __future__ import annotations

import contextlib
import fnmatch
import glob
import os
import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ..threads import ProcessLock
from . import files, unkept
from .locks import locked

FILE_LIMIT = 32 * 2**20
# Two changes in quick succession may leave a folder with the same time, on some drives for seconds.
_SETTLED_NANOSECONDS = 2 * 10**9


class DiskFolder:
    """A folder on disk, whose writes are atomic."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}{os.sep}"
        self._listings: dict[str, tuple[Hashable, list[str]]] = {}

    def where(self, name: str) -> str:
        return self._prefix + name.replace("/", os.sep)

    def stamp(self, name: str) -> Hashable:
        """Changes whenever the file does; None if there is none."""
        try:
            status = os.stat(self._prefix + name)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def read(self, name: str, limit: int = FILE_LIMIT) -> str | None:
        with self._unless_missing():
            return files.read_text(self.root / name, limit)
        return None

    def _names_in(self, subfolder: str) -> list[str]:
        with self._unless_missing():
            return os.listdir(self._prefix + subfolder)
        return []

    @contextlib.contextmanager
    def _unless_missing(self) -> Iterator[None]:
        """A folder that cannot be entered at all counts as an empty one."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            pass
        except PermissionError:
            if os.access(self.root, os.R_OK | os.X_OK):
                raise
            unkept.tell(self.root, f"{self.root} cannot be read, so what it holds is not used")

    def write(self, name: str, text: str, private: bool = False) -> None:
        files.write_atomically(self.root / name, text.encode(), 0o600 if private else 0o666)

    def rename(self, name: str, new_name: str) -> None:
        (self.root / new_name).parent.mkdir(parents=True, exist_ok=True)
        files.patiently(os.replace, self.root / name, self.root / new_name)

    def remove(self, name: str) -> None:
        files.patiently((self.root / name).unlink, True)

    def remove_if_empty(self, subfolder: str) -> None:
        with contextlib.suppress(OSError):
            (self.root / subfolder).rmdir()

    def names(self, pattern: str) -> list[str]:
        found = glob.glob(pattern, root_dir=self.root)
        return sorted(name.replace(os.sep, "/") for name in found)

    def subfolders(self) -> list[str]:
        return [name for name in self._names_in("") if not name.startswith(".")]

    def listing(self, subfolder: str, start: str = "") -> list[str]:
        """A subfolder's files that `start` so. It is read again only once it has changed."""
        stamp, known = self.stamp(subfolder), self._listings.get(subfolder)
        if not (known and known[0] == stamp):
            known = stamp, self._names_in(subfolder)
            if isinstance(stamp, tuple) and time.time_ns() - stamp[1] > _SETTLED_NANOSECONDS:
                self._listings[subfolder] = known
        return [f"{subfolder}/{name}" for name in known[1] if name.startswith(start)]

    def modified(self, name: str) -> float:
        return os.path.getmtime(self._prefix + name)

    def locked(self) -> AbstractContextManager[Any]:
        return locked(self.root / ".lock")


class MemoryFolder:
    """A stand-in for a `DiskFolder`, for an agent that has no store."""

    def __init__(self, files: Mapping[str, str] | None = None) -> None:
        self.files = dict(files or {})
        self._lock = ProcessLock()

    def where(self, name: str) -> str:
        return name

    def stamp(self, name: str) -> Hashable:
        return self.files.get(name)

    def read(self, name: str, limit: int = FILE_LIMIT) -> str | None:
        return self.files.get(name)

    def write(self, name: str, text: str, private: bool = False) -> None:
        self.files[name] = text

    def rename(self, name: str, new_name: str) -> None:
        self.files[new_name] = self.files.pop(name)

    def remove(self, name: str) -> None:
        self.files.pop(name, None)

    def remove_if_empty(self, subfolder: str) -> None:
        return

    def names(self, pattern: str) -> list[str]:
        found = fnmatch.filter([*self.files], pattern)
        return sorted(name for name in found if name.count("/") == pattern.count("/"))

    def subfolders(self) -> list[str]:
        return [*{name.partition("/")[0] for name in self.names("[!.]*/*")}]

    def listing(self, subfolder: str, start: str = "") -> list[str]:
        return self.names(f"{subfolder}/{start}*")

    def modified(self, name: str) -> float:
        return [*self.files].index(name)

    def locked(self) -> AbstractContextManager[Any]:
        return self._lock()


Folder = DiskFolder | MemoryFolder
