"""The search behind `find-tools`, which both the server and `run-agent` offer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from ..runtime import extensions

Described = TypeVar("Described")
Query = Annotated[str, Field(max_length=1000, description="What it should do, or its name.")]

_MOST_FOUND = 5


class FoundTools(BaseModel):
    tools: list[dict[str, Any]]
    #: Given only if nothing matches, so that the model can ask again by name.
    all_names: list[str]


def search(query: str, entries: Sequence[dict[str, Any]]) -> FoundTools:
    """The entries whose name or group is `query`, or else the few that are worded most like it."""
    named = [entry for entry in entries if query.strip() in (entry["name"], entry.get("group"))]
    found = named or tools_like(query, entries)[:_MOST_FOUND]
    return FoundTools(tools=found, all_names=[] if found else [entry["name"] for entry in entries])


def tools_like(query: str, tools: Sequence[Described]) -> list[Described]:
    """The tools that share words with `query`, the best first. Each is an entry or a `ToolSpec`."""

    def words_of(tool: Any) -> str:
        entry = tool if isinstance(tool, dict) else vars(tool)
        return f"{entry['name']} {entry.get('group', '')} {entry['description']}"

    return extensions.load().most_like(query, tools, words_of)
