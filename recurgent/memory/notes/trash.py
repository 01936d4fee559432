"""A project's `.trash`, which holds each deleted note and each text that a tool replaced.

A file there has its former path. Where that is taken, `~2`, `~3` and so on go before `.md`.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ...storage.files import copy_attributes, write_atomically
from .folder import File, Folder, is_note

FOLDER = ".trash"

_NUMBER = re.compile(r"~([0-9]{1,9})(?=(?:\.md)?\Z)", re.IGNORECASE)
_IGNORE_ALL = b"# Deleted notes may be private, so git leaves them out.\n*\n"


def delete(folder: Folder, source: str, paths: list[str]) -> str:
    """Move the notes of a folder, or one note, to the trash, and give the place of the whole."""
    place = _free_place(folder, source)
    for path in paths:
        within = [_numbered(name) for name in path[len(source) :].split("/")]
        target = folder.own(place + "/".join(within))
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # Another program was first.
            os.rename(folder.root / path, target)
    return place


def keep(folder: Folder, path: str, file: File) -> str:
    """Copy a note that is about to change, and give the copy's place."""
    place = _free_place(folder, path)
    write_atomically(
        folder.own(place), file.data, 0o600, lambda it: copy_attributes(folder.root / path, it)
    )
    return place


def discard(folder: Folder, place: str) -> None:
    """Remove a file, and the folders that were there only for it."""
    folder.own(place).unlink(missing_ok=True)
    trash = folder.own(FOLDER)
    with suppress(OSError):  # A folder that holds more stays.
        for parent in Path(place).parents[:-2]:
            (folder.root / parent).rmdir()
        if os.listdir(trash) == [".gitignore"]:
            (trash / ".gitignore").unlink()
        trash.rmdir()


def prepare(folder: Folder) -> None:
    if not (ignore_file := folder.own(f"{FOLDER}/.gitignore")).exists():
        write_atomically(ignore_file, _IGNORE_ALL)


def contents(folder: Folder) -> list[str]:
    """The places of the notes in the trash, with the versions of each from the oldest on."""
    found = (path.relative_to(folder.root).as_posix() for path in _notes_in(folder.own(FOLDER)))
    return sorted(found, key=lambda place: (origin_of(place), _numbers_of(place)))


def origin_of(place: str) -> str:
    return "/".join(_NUMBER.sub("", name) for name in place.split("/")[1:])


def restore(folder: Folder, name: str) -> dict[str, str | None]:
    """Put notes back. Gives their paths, each with the place of the note that was in its way.

    `name` is a place in the trash, or a former path, which means the latest version of that note.
    A folder brings back only the notes that are missing.
    """
    name = name.strip("/")
    is_place = name.startswith(f"{FOLDER}/")
    latest = {
        origin: place
        for place in contents(folder)
        for origin in [origin_of(place)]
        for known in [place if is_place else origin]
        if known in (name, f"{name}.md") or known.startswith(f"{name}/")
    }
    if not latest:
        raise UsageError(f"The trash has no {name[:200]}. `recurgent notes trash` lists it all.")
    restored: dict[str, str | None] = {}
    for origin, place in latest.items():
        is_in_the_way = os.path.lexists(target := folder.root / folder.checked(origin))
        is_named = (place if is_place else origin) in (name, f"{name}.md")
        if is_named or not is_in_the_way:
            restored[origin] = delete(folder, origin, [origin]) if is_in_the_way else None
            target.parent.mkdir(parents=True, exist_ok=True)
            os.rename(folder.own(place), target)
            discard(folder, place)
    return restored


def restore_command(folder: Folder, place: str) -> str:
    """The path is whole, as the person's shell may not know the server's project."""
    return f"recurgent notes restore {shlex.quote(str(folder.root / place))}"


def _free_place(folder: Folder, path: str) -> str:
    """An unused place in the trash. Its folders are made, each as private as its original."""
    prepare(folder)
    *parents, name = path.split("/")
    place = FOLDER
    for depth, parent in enumerate(parents, 1):
        place += f"/{_numbered(parent)}"
        folder.own(place).mkdir(
            folder.root.joinpath(*parents[:depth]).stat().st_mode, exist_ok=True
        )
    taken = [
        _numbers_of(each)[0]
        for each in os.listdir(folder.own(place))
        if _NUMBER.sub("", each).casefold() == name.casefold()
    ]
    place += f"/{_numbered(name, max(taken, default=0) + 1)}"
    if (source := folder.root / path).is_dir():
        folder.own(place).mkdir(source.stat().st_mode)
    return place


def _numbered(name: str, number: int = 1) -> str:
    """A name that already ends like a number gets one anyway, so that it comes back whole."""
    if number == 1 and not _NUMBER.search(name):
        return name
    return f"{name[:-3]}~{number}{name[-3:]}" if is_note(name) else f"{name}~{number}"


def _numbers_of(place: str) -> list[int]:
    return [int(found[1]) if (found := _NUMBER.search(name)) else 1 for name in place.split("/")]


def _notes_in(top: Path) -> Iterator[Path]:
    for parent, _, files in os.walk(top):
        yield from (Path(parent, name) for name in files if is_note(name))
