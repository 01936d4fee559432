"""Whether an agent could work here, found out without asking a model."""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

import recurgent_providers as providers

from ..errors import RecurgentError, UsageError
from ..project import MARKERS, find_project
from ..runtime.agent import Agent
from ..runtime.internals import AgentInternals
from ..sandbox.pool import BACKENDS
from ..settings import Settings
from ..storage.database import require_recent_sqlite
from ..storage.unkept import is_writable


class Finding(NamedTuple):
    """One line of `recurgent doctor`."""

    subject: str
    is_ok: bool
    detail: str


def examine() -> list[Finding]:
    project = find_project()
    found = [Finding("project", True, str(project or f"none: no {', '.join(MARKERS)} above here"))]
    try:
        internals = Agent("doctor")._internals
    except UsageError as error:
        return [*found, Finding("settings", False, str(error))]
    return [
        *found,
        Finding("provider", *_provider(internals)),
        Finding("sandbox", *_sandbox(internals)),
        Finding("sqlite", *_sqlite()),
        Finding("log", *_place(internals.settings.log, "off")),
        Finding("store", *_store(internals.settings)),
    ]


def _provider(internals: AgentInternals) -> tuple[bool, str]:
    settings, named = internals.settings, f"{internals.service}, model {internals.model}"
    if settings.frozen is True:
        return True, "none is needed, because of frozen=True"
    if internals.service != "local":
        try:
            providers.load(internals.service, settings.base_url, settings.api_key)
        except providers.ProviderError as error:
            return False, f"{named}: {error}"
        return True, f"{named} (no request was sent)"
    try:
        import xllamacpp  # noqa: F401

        from recurgent_providers import model_files
    except ImportError as error:
        return False, f"{named}: {error}. Install the `local` extra, or set an API key."
    file = model_files.present(internals.model)
    return True, f"{named}: {file or f'to be downloaded to {model_files.folder()} on first use'}"


def _sandbox(internals: AgentInternals) -> tuple[bool, str]:
    if internals.settings.sandbox == "inline":
        return False, 'no isolation, because sandbox="inline"'
    try:
        worker = BACKENDS[internals.settings.sandbox].start(internals.profile)
    except (RecurgentError, OSError) as error:
        return False, str(error)
    worker.stop()
    return True, str(worker.lock_down)


def _sqlite() -> tuple[bool, str]:
    try:
        require_recent_sqlite()
    except UsageError as error:
        return False, str(error)
    return True, f"version {sqlite3.sqlite_version}"


def _store(settings: Settings) -> tuple[bool, str]:
    path = settings.store
    if path and settings.frozen:
        is_there = os.path.isdir(path)
        return is_there, f"{path} {'is frozen, and only read' if is_there else 'does not exist'}"
    return _place(path, "in memory")


def _place(path: Path | None, otherwise: str) -> tuple[bool, str]:
    if path is None:
        return True, otherwise
    writable = is_writable(path)
    return writable, str(path) if writable else f"{path} cannot be written"
