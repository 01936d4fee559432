"""The versions of a program that are not in use: earlier ones, and one that waits for approval.

Each is a file with the code, and then one comment that holds the rest as JSON.
"""

from __future__ import annotations

import dataclasses
import re
from typing import NamedTuple, TypeVar

from ..notices import notice_once
from ..storage.folders import Folder
from . import names, records
from .records import Change, Terms, Version

_COMMENT = "\n# recurgent: "
_NUMBER = re.compile(r"\.v(-?\d+)\.old$")

Facts = TypeVar("Facts")


class Earlier(NamedTuple):
    """A version that has been replaced. A later one has a higher number."""

    number: int
    file: str
    code: str
    version: Version


class Waiting(NamedTuple):
    """A program that replaces or amends another once a person approves it."""

    file: str
    code: str
    change: Change


def earlier(folder: Folder, stem: str, slot: int) -> list[Earlier]:
    """A program's earlier versions, the oldest first."""
    files = sorted(numbered(folder, stem, slot))
    return [Earlier(n, file, *it) for n, file in files if (it := _read(folder, file, Version))]


def numbered(folder: Folder, stem: str, slot: int) -> list[tuple[int, str]]:
    """The number and the file of each earlier version, none of which is read."""
    files = folder.names(earlier_file(stem, slot, "*"))
    return [(int(found[1]), file) for file in files if (found := _NUMBER.search(file))]


def earlier_file(stem: str, slot: int, number: int | str) -> str:
    return f"{names.program(stem, slot).removesuffix('.py')}.v{number}.old"


def earlier_text(code: str, version: Version, terms: Terms) -> str:
    """The file says what its version was written for, because the record may change."""
    return text(code, dataclasses.replace(version, terms=version.terms or terms))


def waiting(folder: Folder, stem: str) -> Waiting | None:
    content = _read(folder, file := f"{stem}.waiting", Change)
    return content and Waiting(file, *content)


def text(code: str, facts: Version | Change) -> str:
    return code + _COMMENT + records.dump(facts)


def _read(folder: Folder, file: str, kind: type[Facts]) -> tuple[str, Facts] | None:
    try:
        if (whole := folder.read(file)) is None:
            return None
        code, _, facts = whole.rpartition(_COMMENT)
        return code, records.load(kind, facts, folder.where(file))
    except (OSError, ValueError) as error:
        notice_once(f"{folder.where(file)} cannot be read, and is passed over: {error}")
        return None
