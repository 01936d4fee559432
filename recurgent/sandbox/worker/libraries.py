"""Prepares a locked-down worker for the libraries that its programs may use."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..shared.grants import Grants
from . import native_writes, refusals, relay
from .databases import Databases
from .denials import DenialHook
from .import_hooks import ImportHooks
from .package_settings import PackageSettings
from .runner import ProgramRunner


def prepare(
    runner: ProgramRunner,
    grants: Grants,
    readable: list[str],
    protected: Sequence[str],
    private: list[str],
    databases: Databases,
    may_have_written: Callable[[], bool] = lambda: "tempfile" in sys.modules,
) -> None:
    """`private` holds the worker's temporary folder, if it has one.

    `may_have_written` is asked before each run, and tells whether that folder needs emptying.
    """
    hooks = ImportHooks()
    denials = DenialHook(runner, grants, readable, protected, private, databases.denials)
    denials.install()
    hooks.after("sqlite3.dbapi2", databases.adapt)
    hooks.after("shutil", _copy_only_content)
    if grants.hosts or grants.imports:
        relay.install(runner.link, hooks)
    if grants.imports:
        native_writes.install(hooks)
    runner.adaptations.append(functools.partial(refusals.report_exceptions, bool(grants.imports)))
    # Libraries keep their caches in the folder itself, while programs get one that is emptied.
    folder = private[0] if private else ""
    scratch = os.path.join(folder, "tmp")
    if folder:
        os.putenv("TMPDIR", folder)
        hooks.after("tempfile", functools.partial(_use_folder, scratch))
    settings = PackageSettings(hooks, grants.imports, folder) if grants.imports else None

    def before_run(working_directory: str | None) -> None:
        denials.begin(working_directory)
        if settings:
            settings.restore()
        if folder and may_have_written():
            _empty(scratch)

    def before_item() -> bool:
        return databases.close_connections() | bool(settings and settings.restore())

    runner.before_run, runner.before_item = before_run, before_item
    runner.after_run = databases.end_run


def _copy_only_content(shutil: Any) -> None:
    """The lock-down lets nobody set a file's mode or times."""
    shutil.copymode = shutil.copystat = lambda *paths, **options: None


def _use_folder(folder: str, tempfile: Any) -> None:
    os.makedirs(folder, exist_ok=True)
    tempfile.tempdir = folder


def _empty(folder: str) -> None:
    if not os.path.isdir(folder) or os.listdir(folder):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder, exist_ok=True)
