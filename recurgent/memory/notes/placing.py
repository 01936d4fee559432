"""Which file a note that is written or moved goes to."""

from __future__ import annotations

import os
import posixpath

from ...tools import ToolError
from . import names
from .folder import is_note, same_name
from .index import Index
from .saved import clean
from .tables import Note


def destination(
    index: Index, source: str, folder: str | None, path: str | None, is_directory: bool
) -> str:
    if path is None or path.endswith("/"):
        return within(index, path or folder or "", posixpath.basename(source))
    if is_directory or is_note(path):
        return index.folder.placed(path)
    if (index.folder.root / index.folder.checked(path)).is_dir():
        return within(index, path, posixpath.basename(source))
    return index.folder.placed(f"{path}.md")


def within(index: Index, directory: str, name: str) -> str:
    directory = clean(directory).strip().rstrip("/")
    return index.folder.placed(f"{directory}/{name}" if directory else name)


def as_spelled(index: Index, path: str) -> str:
    """The existing file's path, if it differs only in case or in how accents are written."""
    return same_name(path, [note.path for note in index.named(path)])


def titled(index: Index, title: str, usual: str) -> Note | None:
    """The note that a title means, in the folder of `usual`, which is the file's usual name.

    `A < B` and `A > B` have one usual name and are two notes, while a file that a person named
    `ferry-times.md` may hold the note `Ferry Times`.
    """
    usual, folder = as_spelled(index, usual), posixpath.dirname(usual)

    def in_folder() -> list[Note]:
        return [it for it in index.named(title) if posixpath.dirname(it.path) == folder]

    if (near := in_folder()) or os.path.lexists(index.folder.root / usual):
        index.refresh({usual, *(it.path for it in near)})  # An editor may have just changed them.
        if not (near := in_folder()):
            index.folder.read(usual)  # A note that cannot be indexed says why, and gets no twin.
    wanted = names.stem(title).lower()
    found = [it for it in near if names.stem(it.title).lower() == wanted]
    if len(found) > 1 and usual not in (it.path for it in found):
        raise ToolError(
            "AMBIGUOUS_IDENTIFIER",
            f"{len(found)} notes there have that title. Edit one by its path: "
            f"{', '.join(it.path for it in found[:10])}.",
        )
    by_name = (
        it
        for it in near
        if names.title_from(it.path).lower() == wanted
        and names.stem_for(it.title).lower() != wanted
    )
    return min(found, key=lambda it: it.path != usual, default=next(by_name, None))


def free_path(index: Index, usual: str) -> str:
    def is_taken(stem: str) -> bool:
        return os.path.lexists(index.folder.root / as_spelled(index, f"{stem}.md"))

    return index.folder.checked(f"{names.first_free(names.stem(usual), is_taken)}.md")
