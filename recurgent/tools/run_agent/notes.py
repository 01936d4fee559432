"""What a run may do with notes unasked: see those like its task, and create some in its folder."""

from __future__ import annotations

import contextlib
import json
import posixpath
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field

from .. import context
from ..errors import ToolError
from ..groups import built_in
from ..registry import tool
from .loop import LoopTool, running

FOLDER = "run-agent"

_NOTES_SHOWN = 2
_DIRECTORY = AliasChoices("directory", "folder")


def most_like(task: str, tools: Mapping[str, LoopTool]) -> list[str]:
    """Excerpts of the notes that match the task best, if the run may search them."""
    words, found = " ".join(re.findall(r"\w+", task[:1000].lower())), []
    with contextlib.suppress(KeyError, ToolError):
        found = tools["search_notes"].call(
            {"query": words, "search_type": "text", "page_size": _NOTES_SHOWN}
        )["results"]
    quoted = (
        [json.dumps(it[part], ensure_ascii=False) for part in ("title", "content")] for it in found
    )
    return [f"The note {title} says: {content}" for title, content in quoted]


class NewNote(BaseModel):
    file_path: str


@tool("write_note", safe=True)
def write_note(
    title: Annotated[str, Field(pattern=r"\S", description="A few words.")],
    content: Annotated[str, Field(description="The note's text, in Markdown.")],
    directory: Annotated[
        str, Field(validation_alias=_DIRECTORY, description=f"A folder within {FOLDER}/.")
    ] = "",
    tags: Annotated[list[str] | None, Field(description="Words to file it under.")] = None,
) -> NewNote:
    """Write something down as a new note. It cannot replace a note that exists."""
    parts = posixpath.normpath("/" + directory.replace("\\", "/")).strip("/").split("/")
    place = posixpath.join(FOLDER, *parts[parts[0] == FOLDER :])
    note = {"title": title, "content": content, "directory": place, "tags": tags}
    # A second note with a title or a permalink would take over the links to the first.
    if not built_in("read_note").call({"identifier": title})["error"]:
        raise ToolError("NOTE_ALREADY_EXISTS", f"The note {title!r} exists. Choose another title.")
    if content.lstrip("\ufeff").startswith("---"):
        raise ToolError("INVALID_PARAMETER", "`content` may not begin with front matter.")
    written = context.tools()[write_note.name].call(note)
    if written["error"]:
        raise ToolError(written["error"], f"{written['file_path']} exists. Choose another title.")
    running.get().notes.append(written["file_path"])
    return NewNote(file_path=written["file_path"])
