"""`recurgent notes ...`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from ..notices import inert, notice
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


def _changed(verb: str, reply: dict[str, Any]) -> str:
    way_back = f"\nWhat was there is in {reply['trash_path']}. To get it back:\n    "
    command = reply["restore_command"]
    return f"{verb} {reply['file_path']}{way_back + command if command else ''}"


def _moved(reply: dict[str, Any]) -> str:
    updated = (f"Updated the links in {path}" for path in reply["updated_files"])
    return "\n".join([f"Moved {reply['source']} to {reply['destination']}", *updated])


def _read(reply: dict[str, Any]) -> str:
    if reply["warning"]:
        notice(f"{reply['file_path']}: {reply['warning']}")
    return str(reply["content"])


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
        "read_note": _unless_failed(_read),
        "search_notes": lambda reply: _listing(reply["results"]),
        "search_by_metadata": lambda reply: _listing(reply["results"]),
        "recent_activity": lambda reply: _listing(reply["result"]),
        "search_conversations": lambda reply: _turns(reply["results"]),
        "write_note": _unless_failed(lambda it: _changed(it["action"].title(), it)),
        "edit_note": lambda it: _changed("Created" if it["fileCreated"] else "Updated", it),
        "move_note": _unless_failed(_moved),
        "delete_note": _unless_failed(lambda reply: _changed("Deleted", reply)),
    }


app = typer.Typer(cls=_Commands, help="Search and change Markdown notes.", no_args_is_help=True)
_Project = Annotated[str | None, typer.Option(help="If left out, the default.")]


@app.command()
def status(project: _Project = None) -> None:
    """Show a project's folder, count its notes, and list what was skipped or could not be read."""
    from ..memory.notes import upkeep

    print(inert("\n".join(f"{name}: {value}" for name, value in upkeep.status(project))))


@app.command()
def trash(project: _Project = None) -> None:
    """List the deleted notes, and the earlier versions of those whose text a tool replaced."""
    from ..memory.notes import upkeep

    listed = (f"{time:%Y-%m-%d %H:%M}  {place}" for place, time in upkeep.trashed(project))
    print(inert("\n".join(listed)) or "The trash is empty.")


@app.command()
def restore(
    path: Annotated[str, typer.Argument(help="A place in the trash, or a note's former path.")],
    project: _Project = None,
) -> None:
    """Bring back a note or a folder from the trash. A note in its way goes there in turn."""
    from ..memory.notes import upkeep

    for restored, displaced in upkeep.restore(path, project).items():
        print(
            inert(
                f"Restored {restored}"
                + (f". What was there is in {displaced}" if displaced else "")
            )
        )
