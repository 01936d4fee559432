"""The `entities` group: a knowledge graph that is the user's notes."""

from __future__ import annotations

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...memory.notes import entities, frontmatter, graph, projects
from ...memory.notes.index import Index, index_of
from ...memory.notes.parameters import ProjectName
from ...memory.notes.searching import Search
from ...memory.notes.tables import Note
from ...search import QUERY_LIMIT, choices
from ...tools import tool
from ..fields import Id, Limit, Metadata, Name, Probability, Remark, Text


class Stored(BaseModel):
    entity_id: str
    status: Literal["stored"] = "stored"
    updated: bool = Field(description="Whether it was there before.")
    permalink: str = Field(description="Its name for the note tools.")
    created_at: int


@tool(
    "store-entity",
    idempotent=True,
    related=["create-relationship"],
    example={"entity_id": "kiln", "label": "Kiln", "type": "Tool", "content": "Fires to cone six."},
)
def store_entity(
    entity_id: Annotated[Id, "A name of your choice. Using it again replaces the entity."],
    label: Annotated[Name, "Its title."],
    type: Annotated[
        Literal["Concept", "Person", "Tool", "File", "Decision", "Strategy", "Problem"], "Its kind."
    ],
    content: Annotated[Text, "Its text."],
    description: Annotated[Remark | None, "A summary."] = None,
    metadata: Annotated[Metadata | None, "Any JSON, which is kept with it."] = None,
    project: ProjectName = None,
) -> Stored:
    """Keep an entity as a note. Storing it again keeps its relationships and any added text."""
    values: dict[str, Any] = {"title": label.strip(), "type": type}
    given = {"description": description, "metadata": metadata}
    values |= {key: value for key, value in given.items() if value is not None}
    note, updated = entities.store(index_of(projects.resolve(project)), entity_id, content, values)
    return Stored(
        entity_id=entity_id, updated=updated, permalink=note.permalink, created_at=int(note.created)
    )


class Related(BaseModel):
    relationship_id: str
    status: Literal["created"] = "created"
    created_at: int


@tool("create-relationship", idempotent=True, related=["store-entity", "search-knowledge-graph"])
def create_relationship(
    relationship_id: Annotated[Id, "A name of your choice."],
    from_id: Annotated[Name, "An entity's id, or a note."],
    to_id: Annotated[Name, "Another."],
    type: Annotated[
        Literal[
            "CAUSES",
            "ENABLES",
            "CONTRADICTS",
            "BUILDS_UPON",
            "RELATES_TO",
            "HAS_OBSERVATION",
            "USED_IN_CONTEXT",
        ],
        "How the first bears on the second.",
    ],
    strength: Annotated[Probability, "From 0 to 1."],
    confidence: Annotated[Probability, "From 0 to 1."],
    source: Annotated[Remark, "Where it was learned."] = "",
    metadata: Annotated[Metadata | None, "Any JSON, which is kept with it."] = None,
    project: ProjectName = None,
) -> Related:
    """Link two entities or notes, by a relation written in the first."""
    details: dict[str, Any] = {"strength": strength, "confidence": confidence}
    details |= {key: value for key, value in [("source", source), ("metadata", metadata)] if value}
    index = index_of(projects.resolve(project))
    entities.relate(index, relationship_id, from_id, type, to_id, details)
    return Related(relationship_id=relationship_id, created_at=int(time.time()))


class Entity(BaseModel):
    id: str = Field(description="For an ordinary note, its permalink.")
    label: str
    type: str
    description: str
    created_at: int
    updated_at: int
    metadata: Any
    permalink: str
    is_match: bool = Field(description="If not, it was reached along relations.")


class Entities(BaseModel):
    results: list[Entity]
    result_count: int
    search_type: str
    latency_ms: int


@tool(
    "search-knowledge-graph",
    read_only=True,
    related=["build_context"],
    example={"query": "kiln", "search_type": "hybrid"},
)
def search_knowledge_graph(
    query: Annotated[str, Field(pattern=r"\S", max_length=QUERY_LIMIT), "The words to look for."],
    search_type: Annotated[
        Literal["semantic", "hybrid"], "By meaning, or by words and links too."
    ] = "hybrid",
    limit: Annotated[Limit, "How many to give at most."] = 10,
    max_hops: Annotated[int, Field(ge=0, le=10, description="For `hybrid`.")] = 1,
    min_similarity: Annotated[
        Probability | None, Field(description="For what is found by meaning.")
    ] = None,
    project: ProjectName = None,
) -> Entities:
    """Find entities and notes by meaning, or by words where there is no embedding model. A hybrid
    search uses both, and adds their neighbours.
    """
    started, index = time.perf_counter(), index_of(projects.resolve(project))
    by_meaning = search_type == "semantic" and choices.embeds()
    search = Search(
        index, query, search_type="semantic" if by_meaning else None, min_similarity=min_similarity
    )
    matches = [entry for entry, _ in search.best(limit)[0]]
    found = {entry.note.permalink: _shown(index, entry.note, True) for entry in matches}
    for entry in matches if search_type == "hybrid" else ():
        if len(found) >= limit:
            break
        for near in graph.surroundings(index, entry, max_hops, 2 * limit, None).related_results:
            for note in index.notes("permalink = ?", near.permalink):
                if note.permalink not in found and len(found) < limit:
                    found[note.permalink] = _shown(index, note, False)
    return Entities(
        results=[*found.values()],
        result_count=len(found),
        search_type=search_type,
        latency_ms=round((time.perf_counter() - started) * 1e3),
    )


def _shown(index: Index, note: Note, is_match: bool) -> Entity:
    values = entities.values_of(index, note)
    return Entity(
        id=entities.id_of(index, note),
        label=note.title,
        type=note.type,
        description=frontmatter.spelled(values.get("description")),
        created_at=int(note.created),
        updated_at=int(note.modified),
        metadata=values.get("metadata", {}),
        permalink=note.permalink,
        is_match=is_match,
    )
