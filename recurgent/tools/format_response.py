"""The `formats` group."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic_core import to_json

from .formats import Level, shorten
from .registry import tool


class Formatted(BaseModel):
    formatted: Any
    level: Level
    size_bytes: int = Field(description="The size of `formatted`, as JSON in UTF-8.")


@tool(
    "format-response",
    read_only=True,
    example={"response": {"results": [1, 2, 3, 4], "count": 4, "note": ""}, "level": "minimal"},
)
def format_response(
    response: Annotated[Any, Field(description="Any JSON, such as another tool's reply.")],
    level: Annotated[Level, Field(description="How much to keep.")] = "full",
) -> Formatted:
    """Shorten a reply. `compact` drops empty values and timings and cuts arrays to 5 items;
    `minimal` keeps only the identifying fields and cuts arrays to 3.
    """
    formatted = shorten(response, level)
    return Formatted(formatted=formatted, level=level, size_bytes=len(to_json(formatted)))
