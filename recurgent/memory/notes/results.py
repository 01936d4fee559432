"""What the note tools return."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, Field

Kind = Literal["entity", "observation", "relation"]


class Named(BaseModel):
    title: str
    permalink: str
    file_path: str


class MaybeNamed(BaseModel):
    title: str | None = None
    permalink: str | None = None
    file_path: str | None = None
    error: str | None = Field(
        default=None, description="A code, if the note was not found or not changed."
    )


class Found(Named):
    type: Kind = Field(description="A whole note is an `entity`.")
    content: str = Field(description="An excerpt.")
    score: float = Field(description="From 0 to 1, higher is better; within one search only.")
    metadata: dict[str, Any]
    updated_at: str


class SearchPage(BaseModel):
    results: list[Found]
    current_page: int
    page_size: int
    total: int = Field(description="In a search by meaning, at least this many.")
    has_more: bool


class Read(MaybeNamed):
    content: str | None = None
    frontmatter: dict[str, Any] | None = None
    checksum: str | None = None
    warning: str | None = Field(default=None, description="Names a line that could not be read.")
    related_results: list[Named] = Field(
        default=[], description="If not found: what a search finds."
    )


class Recoverable(BaseModel):
    trash_path: str | None = Field(
        default=None, description="Where in the project the deleted or replaced text is now."
    )
    restore_command: str | None = None


class Written(Recoverable, Named):
    checksum: str
    action: Literal["created", "updated", "conflict"]
    error: str | None = Field(default=None, description="NOTE_ALREADY_EXISTS, for a conflict.")


class Edited(Recoverable, Named):
    checksum: str
    operation: str
    fileCreated: bool


class Deleted(Recoverable, MaybeNamed):
    deleted: bool
    total_files: int = 0


class Moved(MaybeNamed):
    moved: bool
    source: str
    destination: str | None = None
    total_files: int = 0
    updated_files: list[str] = Field(default=[], description="Those whose links were updated.")


class Primary(Named):
    type: Kind
    content: str
    created_at: str


class Observed(BaseModel):
    category: str
    content: str
    tags: list[str]
    context: str | None
    permalink: str


class Related(Named):
    type: Kind
    relation_type: str | None = None
    from_entity: str | None = Field(default=None, description="A title.")
    to_entity: str | None = Field(
        default=None, description="A title, or the link's text if unresolved."
    )
    to_permalink: str | None = Field(default=None, description="Null while no note has that name.")
    context: str | None = None


class Surroundings(BaseModel):
    primary_result: Primary
    observations: list[Observed]
    related_results: list[Related]
    total_relations: int = Field(description="Shown or not, as far as the depth that was reached.")
    more: str | None = Field(description="If anything was left out, how to get it.")


class ContextPage(BaseModel):
    results: list[Surroundings]
    metadata: dict[str, Any]
    page: int
    page_size: int
    has_more: bool


class Activity(Named):
    type: Kind
    created_at: str
    updated_at: str


class Activities(BaseModel):
    result: list[Activity] = Field(description="The latest first.")
    total: int
    has_more: bool = Field(description="If so, ask for the next `page`.")
