"""`recurgent project ...`, with the names and arguments of Basic Memory's commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..notices import inert
from . import terminal

app = typer.Typer(help="Name the folders that hold notes.", no_args_is_help=True)


@app.command("list")
def list_projects() -> None:
    """List the projects and their folders."""
    from ..memory.notes import projects

    default = projects.find(projects.default_name())
    rows = ((it.name, str(it.root), "yes" * (it == default)) for it in projects.listed())
    terminal.table(("project", "folder", "default"), rows)


@app.command()
def add(
    name: str,
    folder: Annotated[Path, typer.Argument(help="A vault, or any other folder, new or not.")],
    default: Annotated[bool, typer.Option("--default", help="Make it the default.")] = False,
) -> None:
    """Make a folder a project."""
    from ..memory.notes import projects

    project, is_new = projects.add(name, folder, default=default)
    print(inert(f"{project.name} is {'now' if is_new else 'already'} {project.root}"))


@app.command("default")
def set_default(name: str) -> None:
    """Choose the project that is used when none is named."""
    from ..memory.notes import projects

    print(inert(f"The default project is {projects.set_default(name).name}"))


@app.command()
def remove(name: str) -> None:
    """Take a project off the list. No note is deleted."""
    from ..memory.notes import projects

    project = projects.remove(name)
    print(inert(f"Removed {project.name}. Its notes are still in {project.root}"))
