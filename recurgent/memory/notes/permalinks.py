"""The permalinks that moved notes have kept, which neither their text nor their path tells."""

from __future__ import annotations

import functools
import os

from ...errors import UsageError
from ...notices import notice_once
from ...storage.files import stamp_of
from . import names, records
from .folder import Folder

FILE = ".recurgent-permalinks.json"


class _Kept(records.Record):
    """The contents of `.recurgent-permalinks.json`."""

    #: By the note's path.
    permalinks: dict[str, str]


def kept(folder: Folder) -> dict[str, str]:
    """The kept permalinks by path, or none if the file cannot be read, so that indexing goes on."""
    try:
        return _cached(folder, stamp_of(os.lstat(f"{folder.root}/{FILE}")))
    except OSError:
        return {}
    except UsageError as error:
        notice_once(str(error))
        return {}


def read(folder: Folder) -> dict[str, str]:
    record = records.read(folder, FILE, _Kept)
    return record.permalinks if record else {}


def update(folder: Folder, moved: dict[str, str]) -> None:
    """Add the permalinks of these paths, and forget those of notes that are gone."""
    old = read(folder)
    new = {
        path: permalink
        for path, permalink in sorted((old | moved).items())
        if permalink != names.permalink_for(path) and os.path.lexists(folder.root / path)
    }
    if not new:
        folder.own(FILE).unlink(missing_ok=True)
    elif new != old:
        records.write(folder, FILE, _Kept(permalinks=new))


@functools.lru_cache(maxsize=16)
def _cached(folder: Folder, _stamp: object) -> dict[str, str]:
    return read(folder)
