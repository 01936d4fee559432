"""The folder of kept programs: one subfolder for each role, with the files of each method."""

from __future__ import annotations

import json
import re
import weakref
from pathlib import Path

from ..notices import notice_once
from ..storage.folders import DiskFolder, Folder, MemoryFolder
from . import records, released
from .method_store import MethodStore
from .program import digest
from .records import Key, Record

_open: weakref.WeakValueDictionary[Path, Store] = weakref.WeakValueDictionary()


class Store:
    """A folder of programs, on disk or in memory."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        #: The records that could not be read when it was last listed.
        self.damaged: list[str] = []
        self._method_stores: dict[Key, MethodStore] = {}

    @classmethod
    def at(cls, path: Path | None) -> Store:
        """The store in a folder, which this process's agents share, or a new one in memory."""
        if path is None:
            return cls(MemoryFolder())
        return _open.setdefault(path, cls(DiskFolder(path)))

    def method_store(self, key: Key) -> MethodStore:
        stem = f"{_role_folder(key.role)}/{_slug(key.method)}-{digest(json.dumps(key))[:8]}"
        return self._method_stores.setdefault(key, MethodStore(self.folder, stem, key))

    def method_stores(
        self, role: str | None = None, method: str | None = None, inherited: bool = True
    ) -> list[MethodStore]:
        """The method stores that hold something, with those that a project has yet to copy."""
        found, self.damaged = [], []
        pattern = f"{_role_folder(role) if role else '*'}/{_slug(method) if method else '*'}-*.json"
        sources = [*released.folders(self.folder)] if inherited else []
        places = {name: each for each in [*sources, self.folder] for name in each.names(pattern)}
        for name, folder in sorted(places.items()):
            if re.search(r"-[0-9a-f]{8}\.json$", name):
                record = self._read(name) if folder is self.folder else released.read(folder, name)
                if (
                    record
                    and (record.programs or record.taught)
                    and method in (None, record.method)
                ):
                    found.append(self.method_store(record.key))
        return found

    def _read(self, name: str) -> Record | None:
        try:
            return records.load(Record, self.folder.read(name) or "", name)
        except (OSError, ValueError, RecursionError) as error:
            notice_once(f"{self.folder.where(name)} is damaged: {error}")
            self.damaged.append(name)
            return None

    def has_method(self, role: str, method: str) -> bool:
        return any(method_store.programs() for method_store in self.method_stores(role, method))

    def contents_in_memory(self) -> dict[str, str]:
        return dict(self.folder.files) if isinstance(self.folder, MemoryFolder) else {}

    def restore(self, contents: dict[str, str]) -> None:
        if isinstance(self.folder, MemoryFolder):
            self.folder.files.update(contents)


def _role_folder(role: str) -> str:
    return f"{_slug(role)}-{digest(role)[:8]}"


def _slug(text: str) -> str:
    # The name is ASCII and lower case, so that every file system agrees on the name.
    return re.sub(r"[^a-z0-9_]+", "-", text[:40].lower()).strip("-") or "x"
