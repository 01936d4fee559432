"""A store that a build may put in a wheel or an sdist. Its private files are kept elsewhere.

Hatchling and other builders read no `.gitignore` in a subfolder, and would publish users' data.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import time
from collections.abc import Hashable, Iterator
from pathlib import Path

import platformdirs

from ..settings import home
from ..settings.places import short_name
from ..storage.folders import FILE_LIMIT, DiskFolder
from ..storage.locks import folder_locked

_PRIVATE_ENDINGS = (".calls.json", ".local", ".old", ".waiting")


def folder_at(root: Path) -> DiskFolder:
    """The folder of the store at this path."""
    data, real = home(platformdirs.user_data_path), Path(os.path.realpath(root))
    for folder in () if root.is_relative_to(data) else (real, *real.parents):
        if os.path.exists(folder / "__init__.py") or _is_built(folder):
            return PackagedFolder(root, data / "packaged-stores" / short_name(real))
        if os.path.exists(folder / ".git"):
            break
    return DiskFolder(root)


def _is_built(folder: Path) -> bool:
    project = folder / "pyproject.toml"
    is_readable = os.path.isfile(project) and os.access(project, os.R_OK)
    return is_readable and b"build-system" in project.read_bytes()


def _is_private(name: str) -> bool:
    return name.endswith(_PRIVATE_ENDINGS) or name.startswith(".trash") or ".damaged-" in name


class PackagedFolder(DiskFolder):
    """A folder that keeps committed files in the store, and others in the user's data folder."""

    def __init__(self, root: Path, private: Path) -> None:
        super().__init__(root)
        self._inside, self._outside = DiskFolder(root), DiskFolder(private)
        self._is_cleared = False

    def _of(self, name: str) -> DiskFolder:
        """A private file that an earlier version left in the store is read there until it moves."""
        is_outside = _is_private(name) and (self._is_cleared or not self._inside.stamp(name))
        return self._outside if is_outside else self._inside

    def where(self, name: str) -> str:
        return self._of(name).where(name)

    def stamp(self, name: str) -> Hashable:
        return self._of(name).stamp(name)

    def read(self, name: str, limit: int = FILE_LIMIT) -> str | None:
        return self._of(name).read(name, limit)

    def write(self, name: str, text: str, private: bool = False) -> None:
        self._of(name).write(name, text, private)

    def rename(self, name: str, new_name: str) -> None:
        _move(self.where(name), self.where(new_name))

    def remove(self, name: str) -> None:
        self._of(name).remove(name)

    def remove_if_empty(self, subfolder: str) -> None:
        self._inside.remove_if_empty(subfolder)
        self._outside.remove_if_empty(subfolder)

    def names(self, pattern: str) -> list[str]:
        return sorted({*self._inside.names(pattern), *self._outside.names(pattern)})

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        if {"site-packages", "dist-packages"} & {*self.root.parts}:
            raise OSError(errno.EROFS, "it belongs to an installed package")
        with folder_locked(self.root, self._outside.root / ".lock"):
            if not self._is_cleared:
                self._clear()
            yield

    def _clear(self) -> None:
        """Move out the private files that are in the store, where it can be written."""
        patterns = ("*/*", ".trash/*/*/*", ".trash/*/*/*/*")
        names = [name for pattern in patterns for name in self._inside.names(pattern)]
        # Only files beside a record are the store's own, should it share a folder with others.
        stems = {name.removesuffix(".json") for name in names if name.endswith(".json")} | {""}
        for name in filter(_is_private, names):
            old, new = self.root / name, self._outside.root / name
            if old.is_file() and (name.partition(".")[0] in stems or "calls.json" in name):
                if not os.access(old.parent, os.W_OK):
                    return
                if new.exists():
                    new.rename(f"{new}.replaced-{time.time_ns()}")
                _move(str(old), str(new))
        self._is_cleared = True


def _move(old: str, new: str) -> None:
    os.makedirs(os.path.dirname(new), exist_ok=True)
    shutil.move(old, new)
