"""The steps that every change to a note shares: keep what it replaces, write it, and index it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ...errors import UsageError
from ...storage.changes import ChangedError, change
from ...storage.files import write_atomically
from ...tools import ToolError
from . import trash
from .folder import File, Folder, refuse_if_large, require_writable
from .index import Index
from .tables import Note


def save(
    folder: Folder, path: str, data: bytes, old: File | None, is_reversible: bool = False
) -> str | None:
    """Write a note in place of `old`, or raise ChangedError if that is no longer what is there.

    If any of the old text is gone, this gives the place of that version in the trash.
    """
    if old and data == old.data:
        return None
    refuse_if_large(len(data))
    if not old:
        write_atomically(folder.root / path, data, prepare=lambda _: _expect_none(folder, path))
        return None
    require_writable(path, old)
    is_kept = not (is_reversible or _only_adds(old.data, data))
    # A file with several names is written in place, so a crash could leave half of it.
    place = trash.keep(folder, path, old) if is_kept or old.status.st_nlink > 1 else None
    try:
        change(folder.root / path, old.data, data)
    except ChangedError:
        if place:
            trash.discard(folder, place)
        raise
    if place and not is_kept:
        trash.discard(folder, place)
    return place if is_kept else None


def indexed(index: Index, path: str) -> Note:
    index.refresh([path])
    if not (found := index.notes("path = ?", path)):
        raise ToolError("NOTE_CHANGED", f"Something else has just removed {path}.")
    return found[0]


@contextlib.contextmanager
def indexing() -> Iterator[None]:
    """Report a failure to index a saved change as such, since a retry would append twice."""
    try:
        yield
    except UsageError as error:
        said = f"The change is saved, so do not repeat it. The index lags behind: {error}"
        raise ToolError("SAVED_NOT_INDEXED", said) from error


def _expect_none(folder: Folder, path: str) -> None:
    if os.path.lexists(folder.root / path):
        raise ChangedError(folder.root / path)


def _only_adds(old: bytes, new: bytes) -> bool:
    """Whether every old line is still there, in its order."""
    lines = iter(new.splitlines())
    return all(line in lines for line in old.splitlines())
