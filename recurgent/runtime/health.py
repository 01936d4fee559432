"""Whether an agent could work here, found out without asking a model."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import recurgent_providers as providers

from ..errors import RecurgentError
from ..sandbox import launcher
from .agent import Agent
from .core import Core


class Finding(NamedTuple):
    subject: str
    is_well: bool
    detail: str


def examine() -> list[Finding]:
    core = Agent("doctor")._core
    return [
        Finding("provider", *_provider(core)),
        Finding("sandbox", *_sandbox(core)),
        Finding("log", *_place(core.settings.log, "off")),
        Finding("store", *_place(core.settings.store, "in memory")),
    ]


def _provider(core: Core) -> tuple[bool, str]:
    named = f"{core.service}, model {core.model}"
    if core.service != "local":
        try:
            providers.load(core.service, core.settings.base_url, core.settings.api_key)
        except providers.ProviderError as error:
            return False, f"{named}: {error}"
        return True, f"{named} (no request was sent)"
    try:
        import xllamacpp  # noqa: F401

        from recurgent_providers import model_files
    except ImportError as error:
        return False, f"{named}: {error}. Install the `local` extra, or set an API key."
    file = model_files.present(core.model)
    return True, f"{named}: {file or f'to be downloaded to {model_files.folder()} on first use'}"


def _sandbox(core: Core) -> tuple[bool, str]:
    if not core.profile.isolated:
        return False, 'no isolation, because sandbox="inline"'
    try:
        worker = launcher.start(core.profile)
    except RecurgentError as error:
        return False, str(error)
    worker.stop()
    return True, worker.wall


def _place(path: Path | None, otherwise: str) -> tuple[bool, str]:
    if path is None:
        return True, otherwise
    nearest = next(place for place in (path, *path.parents) if place.exists())
    writable = os.access(nearest, os.W_OK) and (nearest == path or nearest.is_dir())
    return writable, str(path) if writable else f"{path} cannot be written"
