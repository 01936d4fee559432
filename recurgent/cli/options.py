"""What several commands take."""

from __future__ import annotations

import importlib
import os
import re
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError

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


def is_class_path(text: str) -> bool:
    return re.fullmatch(r"[\w.]+:\w+", text) is not None


def agent_class(path: str) -> type[Agent]:
    """The class that `module:Class` names. The working directory is searched too."""
    from ..runtime.agent import Agent

    if not is_class_path(path):
        raise UsageError(f"{path!r} does not name a class as MODULE:CLASS does.")
    module, name = path.split(":")
    sys.path.insert(0, os.getcwd())
    try:
        kind = getattr(importlib.import_module(module.removesuffix(".py")), name)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"{path} cannot be loaded: {error}.") from None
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
