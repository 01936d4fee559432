"""`recurgent notes ...`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from ..notices import inert
from .tool_commands import ToolCommands, View

_PREVIEW = 200


def _listing(notes: list[dict[str, Any]]) -> str:
    found = (_entry(f"{it['title']}  ({it['permalink']})", it.get("content", "")) for it in notes)
    return "\n".join(found) or "No note matches."


def _turns(turns: list[dict[str, Any]]) -> str:
    found = (_entry(f"{it['at']} {it['speaker']}  ({it['id']})", it["text"]) for it in turns)
    return "\n".join(found) or "No turn matches."


def _entry(heading: str, text: str) -> str:
    return f"{heading}\n    {' '.join(text.split())[:_PREVIEW]}".rstrip()


def _unless_failed(view: View) -> View:
    def told(reply: dict[str, Any]) -> str:
        match reply.get("error"):
            case None:
                return view(reply)
            case "NOTE_ALREADY_EXISTS":
                return f"{reply['file_path']} exists. Edit it, or give --overwrite."
            case "DESTINATION_EXISTS":
                return f"{reply['destination']} exists. Choose another destination."
        like = ", ".join(note["permalink"] for note in reply.get("related_results", ()))
        return f"There is no such note. {f'Try {like}' if like else 'Search for it'}."

    return told


class _Commands(ToolCommands):
    """The tools for notes and conversations, as subcommands."""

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
    last_words = {"move_note": "destination_path"}  # noqa: RUF012
    views = {  # noqa: RUF012
        "read_note": _unless_failed(lambda reply: reply["content"]),
        "search_notes": lambda reply: _listing(reply["results"]),
        "search_by_metadata": lambda reply: _listing(reply["results"]),
        "recent_activity": lambda reply: _listing(reply["result"]),
        "search_conversations": lambda reply: _turns(reply["results"]),
        "write_note": _unless_failed(lambda it: f"{it['action'].title()} {it['file_path']}"),
        "edit_note": lambda reply: (
            f"{'Created' if reply['fileCreated'] else 'Updated'} {reply['file_path']}"
        ),
        "move_note": _unless_failed(lambda it: f"Moved {it['source']} to {it['destination']}"),
        "delete_note": _unless_failed(lambda reply: f"Deleted {reply['file_path']}"),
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
