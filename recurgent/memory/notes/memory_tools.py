"""Two tools that answer in Markdown, for hosts that put memory straight into a prompt."""

from __future__ import annotations

import itertools
import re
from typing import Annotated

from pydantic import BaseModel, Field

from ...errors import RecurgentError
from ...search.words import fold, parts, telling
from ...tools import tool
from . import projects
from .index import Index, index_of
from .parameters import Identifier, OutputFormat, ProjectName, Query, spelled
from .results import Read
from .saved import Saved
from .tools import read_note, search_notes

MEMORY_FILE = "MEMORY.md"
_LINES, _LINE_LENGTH, _NOTES, _TASKS = 100, 500, 5, 10
_CONTEXT = re.compile(r"^## Context[ \t]*\n(.*?)(?=^##? |\Z)", re.DOTALL | re.MULTILINE)


class Markdown(BaseModel):
    text: str

    def as_text(self) -> str:
        return self.text


@tool("memory_search", read_only=True, related=["memory_get"], example={"query": "release date"})
def memory_search(
    query: Query, project: ProjectName = None, output_format: OutputFormat = "text"
) -> Markdown:
    """Search MEMORY.md, the notes and the active tasks at once."""
    index = index_of(projects.resolve(project))
    words = telling(query) or parts(fold(query))
    sections = {
        MEMORY_FILE: _memory_lines(index, words),
        "Knowledge Graph (memory/)": _notes(query, project),
        "Active Tasks": _tasks(index, query, words, project),
    }
    shown = [f"## {title}\n" + "\n".join(lines) for title, lines in sections.items() if lines]
    return Markdown(text="\n\n".join(shown) or "No matches found in memory.")


@tool("memory_get", read_only=True, related=["memory_search"], example={"path": "MEMORY.md"})
def memory_get(
    path: Identifier,
    start: Annotated[int | None, spelled("from", "The first line; the body's is 1.", ge=0)] = None,
    lines: Annotated[int | None, Field(description="How many. If left out, all.", ge=1)] = None,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Markdown:
    """Give a note, or some lines of it, under its title."""
    note = read_note(path, project=project)
    if note.error:
        return Markdown(text=f"Note not found: {path}. Look for it with memory_search.")
    body, first = re.findall(r".*\n|.+", note.content or ""), (start or 1) - 1
    past = f"(The note ends at line {len(body)}.)" if first else ""
    return Markdown(text=f"# {note.title}\n\n{''.join(body[first:][:lines]) or past}")


def _memory_lines(index: Index, words: list[str]) -> list[str]:
    notes = index.notes("place = 'memory' AND upper(path) = upper(?)", MEMORY_FILE)
    file = index.folder.read(notes[0].path) if notes else None
    lines = Saved.of(file.data).text.rstrip("\n").split("\n") if file else []
    hits = (at for at, line in enumerate(lines) if _mentions(line, words))
    near = {at + step for at in itertools.islice(hits, _LINES) for step in (-1, 0, 1)}
    shown: list[str] = []
    for at in sorted(near.intersection(range(len(lines)))):
        shown += ["…"] if shown and at - 1 not in near else []
        shown.append(f"- {lines[at][:_LINE_LENGTH]}")
    return shown


def _notes(query: str, project: str | None) -> list[str]:
    try:
        found = search_notes(query, page_size=_NOTES, project=project).results
    except RecurgentError as error:
        return [f"(The search failed: {error})"]
    return [f"- {it.file_path} ({it.score:.2f})\n  > {_preview(it.content, 200)}" for it in found]


def _tasks(index: Index, query: str, words: list[str], project: str | None) -> list[str]:
    active = search_notes(
        query, page_size=_TASKS, note_types=["task"], status="active", project=project
    )
    if active.results:
        return [_task(read_note(found.file_path, project=project)) for found in active.results]
    # Files in a tasks folder count too, whatever their type.
    filed = index.notes(
        "'/' || place GLOB '*/tasks/*' AND id NOT IN "
        "(SELECT note FROM fields WHERE key = 'status' AND value IN ('done', 'abandoned')) "
        "ORDER BY modified DESC"
    )
    read = (read_note(note.path, True, project) for note in filed)
    matches = (note for note in read if _mentions(f"{note.title} {note.content}", words))
    return [*map(_task, itertools.islice(matches, _TASKS))]


def _task(note: Read) -> str:
    values, section = note.frontmatter or {}, _CONTEXT.search(note.content or "")
    facts = [f"{key}: {values[key]}" for key in ("status", "current_step") if key in values]
    line = f"- **{note.title}** ({', '.join([*facts, str(note.file_path)])})"
    return f"{line}\n  > {_preview(section[1], 150)}" if section else line


def _mentions(text: str, words: list[str]) -> bool:
    folded = fold(text)
    return any(word in folded for word in words)


def _preview(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[:length]}…"
