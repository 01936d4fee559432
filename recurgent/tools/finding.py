"""The search behind `find-tools`, which both the server and `run-agent` offer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ..runtime import extensions

Query = Annotated[str, Field(max_length=1000, description="What it should do, or its name.")]

_MOST_FOUND = 5


class FoundTools(BaseModel):
    tools: list[dict[str, Any]]
    #: Given only if nothing matches, so that the model can ask again by name.
    all_names: list[str]


def search(query: str, entries: Sequence[dict[str, Any]]) -> FoundTools:
    """The entries whose name or group is `query`, or else the few that are worded most like it."""
    named = [entry for entry in entries if query.strip() in (entry["name"], entry.get("group"))]
    found = named or extensions.load().most_like(query, entries, _words_of)[:_MOST_FOUND]
    return FoundTools(tools=found, all_names=[] if found else [entry["name"] for entry in entries])


def _words_of(entry: dict[str, Any]) -> str:
    return f"{entry['name']} {entry.get('group', '')} {entry['description']}"
