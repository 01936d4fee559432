"""`recurgent skills ...`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .memory import run_tool, say

app = typer.Typer(help="List, propose and accept this codebase's skills.", no_args_is_help=True)

Replace = Annotated[bool, typer.Option("--replace", help="Set aside a skill of the same slug.")]


@app.command("list")
def list_skills(root: options.Root = None, as_json: options.Json = False) -> None:
    """List the skills, drafts too."""
    run_tool("thoth_skills_list", root, as_json)


@app.command()
def propose(
    slug: str, file: Annotated[Path, typer.Argument(help="A SKILL.md.")], root: options.Root = None
) -> None:
    """Make a draft of a file."""
    from ..memory.codebase import skills

    say("Drafted", *skills.propose(options.root_at(root), slug, skills.read(file), actor="user"))


@app.command()
def accept(slug: str, replace: Replace = False, root: options.Root = None) -> None:
    """Make a skill of a draft, so that it is recalled."""
    from ..memory.codebase import skills

    say("Accepted", *skills.accept(options.root_at(root), slug, replace))


@app.command()
def install(
    path: Annotated[Path | None, typer.Argument(help="A folder that holds a SKILL.md.")] = None,
    replace: Replace = False,
    root: options.Root = None,
) -> None:
    """Copy a skill, or else those that come with Recurgent, into this codebase's memory."""
    from ..memory.codebase import skills
    from ..memory.codebase.claude_code.installation import PLUGIN

    for source in [path] if path else sorted((PLUGIN / "skills").iterdir()):
        say("Installed", *skills.install(options.root_at(root), source, replace))
