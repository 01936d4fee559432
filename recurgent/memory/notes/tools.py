"""The tools that find, read and change notes."""

from __future__ import annotations

import time
from typing import Annotated

from pydantic import Field

from ... import times
from ...errors import UsageError
from ...tools import tool
from . import frontmatter, graph, names, projects, writing
from .edits import Edit, Operation
from .filters import Conditions
from .index import index_of
from .lookup import locate, open_note
from .parameters import (
    Checksum,
    Depth,
    Identifier,
    IsDirectory,
    Kinds,
    OutputFormat,
    Page,
    PageSize,
    Place,
    ProjectName,
    Query,
    Text,
    Timeframe,
    Values,
    Words,
    spelled,
)
from .results import (
    Activities,
    Activity,
    ContextPage,
    Deleted,
    Edited,
    Moved,
    Named,
    Read,
    SearchPage,
    Written,
)
from .searching import Search, SearchType

_FILTERS = "By front matter: a value, a list (has all), or $in, $gt, $gte, $lt, $lte, $between."


@tool("search_notes", read_only=True, related=["read_note"], example={"query": "API design"})
def search_notes(
    query: Query = "",
    page: Page = 1,
    page_size: PageSize = 10,
    search_type: Annotated[
        SearchType | None, spelled("search_type", "If left out, hybrid where there is a model.")
    ] = None,
    note_types: Annotated[Words, spelled("note_types note_type types", "Any of these.")] = None,
    entity_types: Annotated[Kinds, spelled("entity_types", "If left out, whole notes.")] = None,
    categories: Annotated[Words, Field(description="Observations of any of these.")] = None,
    after_date: Annotated[str | None, spelled("after_date since", "Changed since.")] = None,
    metadata_filters: Annotated[Values, spelled("metadata_filters", _FILTERS)] = None,
    tags: Annotated[Words, Field(description="All of these.")] = None,
    status: Annotated[str | None, Field(description="The `status` in front matter.")] = None,
    min_similarity: Annotated[
        float | None, spelled("min_similarity", "For what is found by meaning.", ge=0, le=1)
    ] = None,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> SearchPage:
    """Search the notes. A query may hold words, "phrases", AND, OR, NOT, brackets and tag:name.
    With no query, lists what the filters allow, the latest first.
    """
    conditions = Conditions()
    conditions.match(metadata_filters or {})
    conditions.match({"tags": tags or [], "status": status or []})
    if note_types:
        conditions.match({"type": {"$in": note_types}})
    if after_date:
        conditions.add("modified >= ?", times.moment(after_date))
    kinds = entity_types or ["observation" if categories else "entity"]
    index = index_of(projects.resolve(project))
    search = Search(index, query, conditions, search_type, kinds, categories or (), min_similarity)
    return search.page(page, page_size)


@tool("search_by_metadata", read_only=True, example={"filters": {"status": "active"}})
def search_by_metadata(
    filters: Annotated[Values, spelled("filters metadata_filters", _FILTERS)],
    limit: Annotated[int, spelled("limit page_size", "Results a page.", ge=1, le=1000)] = 20,
    page: Page = 1,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> SearchPage:
    """List the notes whose front matter passes every filter, the latest first."""
    return search_notes(metadata_filters=filters, page=page, page_size=limit, project=project)


@tool("read_note", read_only=True, related=["search_notes"], example={"identifier": "Kiln Log"})
def read_note(
    identifier: Identifier,
    include_frontmatter: Annotated[
        bool, spelled("include_frontmatter", "Give the whole file as `content`.")
    ] = False,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Read:
    """Read a note. If there is none of that name, `error` says so and similar ones are listed."""
    index, name = locate(identifier, project, reading=True)
    attempts = (open_note(index, it, False) for it in dict.fromkeys([name, names.page_of(name)]))
    if not (opened := next(filter(None, attempts), None)):
        similar, _ = Search(index, name, search_type="text").best(5) if name else ([], 0)
        related = [Named(**entry.named()) for entry, _ in similar]
        return Read(error=writing.NOT_FOUND, related_results=related)
    text = opened.saved.text
    front = frontmatter.parse(text)
    return Read(
        **writing.named(opened.note),
        content=text if include_frontmatter else front.body(text),
        frontmatter=front.values,
        checksum=writing.checksum(opened.file.data),
        warning=front.problem or opened.saved.problem,
    )


@tool(
    "write_note",
    related=["edit_note"],
    example={"title": "Kiln Log", "content": "- [temp] Cone six", "directory": "studio"},
)
def write_note(
    title: Annotated[Place, Field(pattern=r"\S", description="It names the file too.")],
    content: Annotated[Text, Field(description="Markdown.")],
    directory: Annotated[
        Place, spelled("directory folder dir path", "Within the project; empty for its root.")
    ] = "",
    tags: Annotated[Words, "For the front matter."] = None,
    note_type: Annotated[Place | None, spelled("note_type", "If left out, `note`.")] = None,
    metadata: Annotated[Values, Field(description="Further keys for the front matter.")] = None,
    overwrite: Annotated[bool, Field(description="Replace the body of an existing note.")] = False,
    expected_checksum: Checksum = None,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Written:
    """Write a Markdown note. In it, `- [category] text #tag` is an observation, and
    `- relation_type [[Other Note]]` a relation. An existing note is a `conflict`, and is left as
    it is, unless `overwrite` is true.
    """
    index = index_of(projects.resolve(project))
    keys = (metadata or {}) | ({"tags": frontmatter.tags_of(tags)} if tags else {})
    return writing.write(
        index, title, content, directory, keys, note_type, overwrite, expected_checksum
    )


@tool(
    "edit_note",
    related=["read_note", "search_notes"],
    example={"identifier": "Kiln Log", "operation": "append", "content": "- [temp] Cone ten"},
)
def edit_note(
    identifier: Identifier,
    operation: Annotated[Operation, "How `content` goes in."],
    content: Annotated[Text, spelled("content new_content replacement", "The new text.")],
    section: Annotated[
        Place | None, spelled("section heading", "A heading's whole line, such as `## Plan`.")
    ] = None,
    find_text: Annotated[
        Text | None, spelled("find_text find old_text", "For find_replace: the exact text.")
    ] = None,
    expected_replacements: Annotated[
        int, spelled("expected_replacements", "How often `find_text` must occur.", ge=1)
    ] = 1,
    replace_subsections: Annotated[
        bool, spelled("replace_subsections", "Also those that `content` does not name.")
    ] = False,
    metadata: Annotated[Values, Field(description="Keys to set in the front matter.")] = None,
    expected_checksum: Checksum = None,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Edited:
    """Change part of a note, and nothing else. The identifier must be exact. `append` and
    `prepend` create a note that is missing.
    """
    change = Edit(
        operation, content, find_text, section, expected_replacements, replace_subsections
    )
    return writing.edit(*locate(identifier, project), change, metadata or {}, expected_checksum)


@tool("delete_note", related=["search_notes"], example={"identifier": "drafts/old-plan"})
def delete_note(
    identifier: Identifier,
    is_directory: IsDirectory = False,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Deleted:
    """Move a note, or all the notes in a folder, to `.trash`. The identifier must be exact."""
    return writing.delete(*locate(identifier, project), is_directory)


@tool("move_note", example={"identifier": "Kiln Log", "destination_folder": "archive"})
def move_note(
    identifier: Identifier,
    destination_folder: Annotated[
        Place | None, spelled("destination_folder new_folder", "The file keeps its name.")
    ] = None,
    destination_path: Annotated[
        Place | None, spelled("destination_path destination new_path to", "The whole new path.")
    ] = None,
    is_directory: IsDirectory = False,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Moved:
    """Move or rename a note or a folder within its project, and update the links to it.
    Permalinks stay, and nothing is overwritten.
    """
    path = destination_path or None
    if (destination_folder is None and not path) or (destination_folder and path):
        raise UsageError("Give either `destination_folder` or `destination_path`.")
    return writing.move(*locate(identifier, project), destination_folder, path, is_directory)


@tool(
    "build_context", read_only=True, related=["search_notes"], example={"url": "memory://specs/*"}
)
def build_context(
    url: Annotated[Place, spelled("url uri memory_url", "memory://a/note, or a pattern with *.")],
    depth: Depth = 1,
    timeframe: Timeframe = None,
    page: Page = 1,
    page_size: PageSize = 10,
    max_related: Annotated[
        int, spelled("max_related", "Related notes for each result.", ge=0, le=1_000_000)
    ] = 10,
    project: ProjectName = None,
    output_format: OutputFormat = "json",
) -> ContextPage:
    """Give notes with their observations, and what links to them or from them."""
    since = _start_of(timeframe) if timeframe else None
    index, path = locate(url, project, reading=True)
    entries = graph.entries_at(index, path, since)
    results = [
        graph.surroundings(index, entry, depth, max_related, since)
        for entry in entries[(page - 1) * page_size : page * page_size]
    ]
    metadata = {
        "uri": path,
        "depth": depth,
        "timeframe": since and times.iso(since),
        "primary_count": len(results),
        "total_primary": len(entries),
        "related_count": sum(len(result.related_results) for result in results),
        "total_relations": sum(result.total_relations for result in results),
        "total_observations": sum(len(result.observations) for result in results),
    }
    more = len(entries) > page * page_size
    return ContextPage(
        results=results, metadata=metadata, page=page, page_size=page_size, has_more=more
    )


@tool("recent_activity", read_only=True, related=["build_context"], example={"timeframe": "24h"})
def recent_activity(
    timeframe: Timeframe = "7d",
    type: Annotated[Kinds, Field(description="If left out, whole notes.")] = None,
    depth: Annotated[int, Field(description="Accepted, and ignored.")] = 1,
    page: Page = 1,
    page_size: PageSize = 10,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Activities:
    """List the notes that changed lately."""
    search = Search(index_of(projects.resolve(project)), kinds=type or ["entity"])
    search.conditions.add("modified >= ?", _start_of(timeframe or "7d"))
    latest, total = search.best(page * page_size)
    return Activities(
        result=[
            Activity(
                **entry.named(),
                type=entry.kind,
                created_at=times.iso(entry.note.created),
                updated_at=times.iso(entry.note.modified),
            )
            for entry, _ in latest[(page - 1) * page_size :]
        ],
        total=total,
        has_more=total > page * page_size,
    )


def _start_of(timeframe: str) -> float:
    """At least a day ago, since a client's idea of today may be another time zone's."""
    return min(times.moment(timeframe), time.time() - times.DAY)
