"""The folder of kept programs: a subfolder for each role or class, with its methods' files."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from pathlib import Path

from ..storage.folders import Folder, MemoryFolder
from . import format_1, packaged, released
from .index import Heading, Index
from .method_store import MethodStore
from .origins import Origin
from .records import Key

_open: weakref.WeakValueDictionary[Path, Store] = weakref.WeakValueDictionary()


class Store:
    """A folder of programs, on disk or in memory."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.index = folder, Index(folder)
        #: What is wrong with each record that could not be read when the store was last listed.
        self.damaged: list[str] = []
        self._method_stores: dict[Key, MethodStore] = {}

    @classmethod
    def at(cls, path: Path | None) -> Store:
        """The store in a folder, which this process's agents share, or a new one in memory."""
        if path is None:
            return cls(MemoryFolder())
        return _open.get(path) or _open.setdefault(path, cls(packaged.folder_at(path)))

    def method_store(self, key: Key, origin: Origin | None = None, hint: str = "") -> MethodStore:
        """The files for a key, or with an `origin` for that class's earlier declaration."""
        found = self._method_stores.get(key)
        if found is None:
            return self._method_stores.setdefault(key, MethodStore(self.index, key, origin, hint))
        if origin and not found.origin:
            found.adopt(origin)
        found.programs()
        return found

    def method_stores(
        self,
        role: str | None = None,
        method: str | None = None,
        folders: Iterable[str] | None = None,
        inherited: bool = True,
        limit: int | None = None,
    ) -> list[MethodStore]:
        """The method stores that hold something, with those that a project has yet to copy.

        It is quicker with the `folders` in which to look, and with a `limit` on the methods.
        """
        headings, methods = [], set()
        for heading in filter(None, map(self.index.heading, self.index.stems(folders, method))):
            if isinstance(heading, Heading) and role in (None, heading.key.role):
                methods.add(heading.key.method)
            if limit and len(methods) > limit:
                break
            headings.append(heading)
        self.damaged = [each for each in headings if isinstance(each, str)]
        stems = {each.key: each.stem for each in headings if isinstance(each, Heading)}
        for folder in released.folders(self.folder) if inherited else ():
            for stem in Index(folder).stems([format_1.role_folder(role)] if role else None, method):
                if old := released.read(folder, stem):
                    stems.setdefault(old.record.key, "")
        keys = [key for key in stems if role in (None, key.role) and method in (None, key.method)]
        found = (self.method_store(key, hint=stems[key]) for key in keys)
        return [
            each for each in found if each.record.programs or each.taught or each.contents.faults
        ]

    def contents_in_memory(self) -> dict[str, str]:
        return dict(self.folder.files) if isinstance(self.folder, MemoryFolder) else {}

    def restore(self, contents: dict[str, str]) -> None:
        if isinstance(self.folder, MemoryFolder):
            self.folder.files.update(contents)
