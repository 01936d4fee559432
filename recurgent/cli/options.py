"""What several commands take."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError
from ..notices import notice

if TYPE_CHECKING:
    from ..runtime.agent import Agent
    from ..runtime.store import Store as Programs


def _grant(flag: str, metavar: str, what: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=f"Let programs {what}.", rich_help_panel="Grants"
    )


Model = Annotated[str | None, typer.Option(help="A model's name, or `local`.")]
Budget = Annotated[
    str | None,
    typer.Option(metavar="JSON", help='Limits for each call, such as {"model_calls": 5}.'),
]
Store = Annotated[str | None, typer.Option(metavar="FOLDER", help="The folder of kept programs.")]
Root = Annotated[
    str | None,
    typer.Option(metavar="FOLDER", help="The codebase's memory folder, if not ./.recurgent."),
]
Frozen = Annotated[bool, typer.Option("--frozen", help="Run only stored programs.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print each program before it runs.")]
Read = Annotated[list[str] | None, _grant("--read", "PATH", "read a file or folder")]
Write = Annotated[list[str] | None, _grant("--write", "PATH", "write a file or folder")]
Hosts = Annotated[list[str] | None, _grant("--hosts", "HOST[:PORT]", "reach a host")]
Imports = Annotated[list[str] | None, _grant("--imports", "PACKAGE", "import a package")]


def given(**settings: Any) -> dict[str, Any]:
    """Those that were set, so that the environment and `recurgent.toml` decide the rest."""
    return {name: value for name, value in settings.items() if value}


def checked(**settings: Any) -> dict[str, Any]:
    """Like `given`, but parsed now, for agents that are made later."""
    from ..settings import Settings

    chosen = given(**settings)
    resolved = Settings.resolve(chosen)
    return {name: getattr(resolved, name) for name in chosen}


@contextmanager
def tool_context(settings: dict[str, Any]) -> Iterator[None]:
    """Tools get these settings, and their progress goes to stderr."""
    from ..tools import context

    token = context.current.set(context.Context(settings, report=lambda _, __, s: notice(f"{s}")))
    try:
        yield
    finally:
        context.current.reset(token)


def is_class_path(text: str) -> bool:
    return re.fullmatch(r"[\w.]+:\w+", text) is not None


def imported(path: str) -> Any:
    """What `module:name` names. The working directory is searched too."""
    if not is_class_path(path):
        raise UsageError(f"{path!r} does not name a class or function as MODULE:NAME does.")
    module, name = path.split(":")
    sys.path.insert(0, os.getcwd())
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"{path} cannot be loaded: {error}.") from None


def agent_class(path: str) -> type[Agent]:
    from ..runtime.agent import Agent

    kind = imported(path)
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise UsageError(f"{path} is not a subclass of Agent.")
    return kind


def store_at(folder: str | None) -> Programs:
    from ..runtime.store import Store as Programs
    from ..settings import Settings

    path = Settings.resolve(given(store=folder)).store
    if folder and not (path and path.is_dir()):
        raise UsageError(f"There is no store at {path}.")
    return Programs.at(path)
