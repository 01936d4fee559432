"""`recurgent notes ...`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from ..notices import inert
from .tool_commands import ToolCommands

_PREVIEW = 200


def _listing(notes: list[dict[str, Any]]) -> str:
    found = (_entry(f"{it['title']}  ({it['permalink']})", it.get("content", "")) for it in notes)
    return "\n".join(found) or "No note matches."


def _turns(turns: list[dict[str, Any]]) -> str:
    found = (_entry(f"{it['at']} {it['speaker']}  ({it['id']})", it["text"]) for it in turns)
    return "\n".join(found) or "No turn matches."


def _entry(heading: str, text: str) -> str:
    return f"{heading}\n    {' '.join(text.split())[:_PREVIEW]}".rstrip()


class _Commands(ToolCommands):
    groups = ("notes", "conversations")
    short_names = {  # noqa: RUF012
        "search_notes": "search",
        "read_note": "read",
        "write_note": "write",
        "edit_note": "edit",
        "delete_note": "delete",
        "move_note": "move",
        "build_context": "context",
        "recent_activity": "recent",
        "list_memory_projects": "projects",
        "create_memory_project": "create-project",
        "list_workspaces": "workspaces",
    }
    flags = {"include_frontmatter": "raw"}  # noqa: RUF012
    views = {  # noqa: RUF012
        "read_note": lambda reply: reply["content"],
        "search_notes": lambda reply: _listing(reply["results"]),
        "search_by_metadata": lambda reply: _listing(reply["results"]),
        "recent_activity": lambda reply: _listing(reply["result"]),
        "search_conversations": lambda reply: _turns(reply["results"]),
        "write_note": lambda reply: f"{reply['action'].title()} {reply['file_path']}",
        "edit_note": lambda reply: (
            f"{'Created' if reply['fileCreated'] else 'Updated'} {reply['file_path']}"
        ),
        "move_note": lambda reply: f"Moved {reply['source']} to {reply['destination']}",
        "delete_note": lambda reply: f"Deleted {reply['file_path']}",
    }


app = typer.Typer(cls=_Commands, help="Search and change Markdown notes.", no_args_is_help=True)


@app.command()
def status(
    project: Annotated[str | None, typer.Option(help="If left out, the default.")] = None,
) -> None:
    """Show a project's folder, and count its notes."""
    from ..memory.notes import projects, search_notes

    chosen = projects.resolve(project)
    count = search_notes(page_size=1, project=chosen.name).total
    facts = {"project": chosen.name, "folder": chosen.root, "index": chosen.cache, "notes": count}
    print(inert("\n".join(f"{name}: {value}" for name, value in facts.items())))
