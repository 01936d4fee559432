"""The programs that Recurgent 0.1 kept in one store for all projects, which each project copies."""

from __future__ import annotations

import contextlib

import platformdirs

from ..errors import UsageError
from ..notices import notice_once
from ..settings import home, store_before_projects, store_of
from ..storage.folders import DiskFolder, Folder
from . import records
from .format_1 import Released


def folders(store: Folder) -> list[DiskFolder]:
    """Where a store looks for what it lacks. Only a project's default store looks anywhere."""
    shared = store_before_projects(store.root) if isinstance(store, DiskFolder) else None
    return [DiskFolder(shared), _originals()] if shared else []


def originals_of(store: Folder) -> DiskFolder | None:
    """Where the shared store keeps a method as 0.1 left it, once it changes that method itself."""
    is_shared = isinstance(store, DiskFolder) and store.root == store_of(None)
    return _originals() if is_shared else None


def read(folder: Folder, stem: str) -> Released | None:
    """The record of this name, if 0.1 wrote it. Later work outside any project is not shared."""
    with contextlib.suppress(OSError, ValueError, UsageError):
        data = records.parse(folder.read(f"{stem}.json") or "", stem)
        return Released.of(data) if data["format"] == 1 else None
    return None


def drop_state(released: Released, place: str) -> None:
    """Leave out the taught examples whose state may be another project's."""
    record = released.record
    if left := sum(bool(example.state) for example in released.taught):
        role = records.label(record.owner.get("name"), record.role)
        notice_once(
            f"{role}.{record.method} comes to this project without {left} taught "
            f"example{'s' * (left > 1)} with state, which may be another project's. "
            f"Teach again what belongs here; the examples are in {place}"
        )
    released.taught = [example for example in released.taught if not example.state]


def _originals() -> DiskFolder:
    return DiskFolder(home(platformdirs.user_data_path) / "programs-0.1")
