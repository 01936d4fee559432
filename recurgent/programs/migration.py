"""Rewrites one method's files of format 1 in format 2.

The new record is written after all other new files, and the old record goes after all other old
ones. So whenever the process dies, one of the two formats is whole, and the next try goes on.
"""

from __future__ import annotations

from typing import Any

from ..storage.folders import Folder
from . import format_1, names, released
from .contents import Contents
from .index import Index
from .trash import Trash


def write(store: Index, old: Contents, owner: dict[str, Any]) -> str:
    """Write the new files, and give their stem. `owner` has what format 1 did not record."""
    assert old.released
    key, name = old.record.key, (owner | old.record.owner).get("name")
    is_own_role = name and owner.get("file") != ""
    folder = names.class_folder(str(name)) if is_own_role else names.role_folder(key.role)
    for stem in store.free_stems(key, folder):
        files = old.released.files(stem, old.code, owner)
        if all(store.folder.read(file) in (None, text) for file, text in files.items()):
            break
    for file, text in files.items():
        store.folder.write(file, text)
    return stem


def remove_old(folder: Folder, new: Contents) -> None:
    """Move the recorded calls to their new name, and the other old files to the trash."""
    key = new.record.key
    if not (old := released.read(folder, stem := format_1.stem(key))):
        return
    for file, text in new.left_over.items():
        folder.write(file, text)
    if folder.stamp(calls := f"{stem}.calls.json") and not folder.stamp(f"{new.stem}.calls.json"):
        folder.rename(calls, f"{new.stem}.calls.json")
    files = [*(names.program(stem, entry.slot) for entry in old.record.programs), f"{stem}.json"]
    if originals := released.originals_of(folder):
        for file in files:
            if (text := folder.read(file) or "") and not originals.stamp(f"{stem}.json"):
                originals.write(file, text)
    trash = Trash(folder)
    for file in [calls, *files]:
        trash.move(file)
