"""The last failure of a method that was not repaired. It belongs to one checkout."""

from __future__ import annotations

import contextlib

from . import records
from .method_files import MethodFiles
from .records import Unrepaired


def load(method: MethodFiles) -> Unrepaired | None:
    folder, name = method.folder, _name(method)
    if folder.stamp(name) is not None:
        with contextlib.suppress(OSError, ValueError):
            found = records.load(Unrepaired, folder.read(name) or "", folder.where(name))
            # Methods that have no record yet may be about to take the same name.
            return found if found.terms == records.pin(method.key) and found.attempts else None
    return None


def save(method: MethodFiles, failure: Unrepaired) -> None:
    failure.terms = records.pin(method.key)
    with contextlib.suppress(OSError), method.locked():  # The call has an error of its own.
        method.write(_name(method), records.dump(failure), private=True)


def clear(method: MethodFiles) -> None:
    method.folder.remove(_name(method))


def _name(method: MethodFiles) -> str:
    return f"{method.contents.stem}.failure.local"
