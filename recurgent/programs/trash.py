"""Keeps what a command deletes from a store in `.trash/ID/`, until a person removes that."""

from __future__ import annotations

import os
import posixpath
import shlex
import time

from ..errors import UsageError
from ..storage.folders import Folder

_FOLDER = ".trash"
# With this ending, no tool takes a deleted file for a program.
_ENDING = ".deleted"


class Trash:
    """The place for all that one command deletes. The caller holds the store's lock."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self.is_used = folder, False
        self.id = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"

    def move(self, name: str) -> None:
        if self._folder.stamp(name) is not None:
            self._folder.rename(name, self._place(name))
            _remove_empty_parents(self._folder, name)

    def copy(self, name: str) -> None:
        """Keep the file as it is before the command first changes it."""
        text = self._folder.read(name)
        if text is not None and self._folder.stamp(place := self._place(name)) is None:
            self._folder.write(place, text, private=name.endswith(".calls.json"))

    def way_back(self) -> str:
        store = shlex.quote(os.path.dirname(self._folder.where("")))
        return (
            f"What was deleted is in the trash, {self._folder.where(f'{_FOLDER}/{self.id}')}\n"
            f"To get it back: recurgent programs restore {self.id} --store {store}"
        )

    def _place(self, name: str) -> str:
        self.is_used = True
        return f"{_FOLDER}/{self.id}/{name}{_ENDING}"


def contents(folder: Folder) -> dict[str, list[str]]:
    """The names of the deleted files by the id of their command, the oldest first."""
    found: dict[str, list[str]] = {}
    for place in sorted(n for depth in (3, 4) for n in folder.names(_FOLDER + "/*" * depth)):
        if place.endswith(_ENDING):
            _, id, name = place.removesuffix(_ENDING).split("/", 2)
            found.setdefault(id, []).append(name)
    return found


def restore(folder: Folder, id: str, displaced: Trash) -> list[str]:
    """Put files back, and give their names. Those in their way go to the trash in turn."""
    with folder.locked():
        if not (names := contents(folder).get(id)):
            raise UsageError(
                f"The trash has no entry {id}. `recurgent programs restore` lists them."
            )
        for name in names:
            displaced.move(name)
            folder.rename(place := f"{_FOLDER}/{id}/{name}{_ENDING}", name)
            _remove_empty_parents(folder, place)
    return names


def _remove_empty_parents(folder: Folder, name: str) -> None:
    while name := posixpath.dirname(name):
        folder.remove_if_empty(name)
