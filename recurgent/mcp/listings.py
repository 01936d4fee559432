"""What a client is told of each tool, prompt and resource."""

from __future__ import annotations

from typing import Any

import mcp_types as types

from ..tools import formats
from ..tools.schemas import with_spelled_numbers
from . import typed_words

_FORMAT_LEVEL = {"type": "string", "enum": formats.LEVELS, "description": "Shortens the reply."}
_RUBRIC = {"type": "object", "description": "With no model: questions for you to answer."}


def briefly(entry: dict[str, Any]) -> types.Tool:
    """All that a model needs to call the tool."""
    return types.Tool(
        name=entry["name"],
        description=entry["description"],
        input_schema=entry["input_schema"],
        annotations=types.ToolAnnotations(
            read_only_hint=entry["read_only"],
            destructive_hint=entry["destructive"],
            idempotent_hint=entry["idempotent"],
            open_world_hint=entry["open_world"],
        ),
    )


def in_full(entry: dict[str, Any]) -> types.Tool:
    takes, gives = entry["input_schema"], with_spelled_numbers(entry["output_schema"])
    takes = takes | {"properties": {**takes["properties"]}}
    takes["properties"].setdefault("format_level", _FORMAT_LEVEL)
    if entry["judges"]:
        gives["properties"].setdefault("rubric", _RUBRIC)
        gives["anyOf"] = [{"required": gives.pop("required", [])}, {"required": ["rubric"]}]
    return briefly(entry).model_copy(update={"input_schema": takes, "output_schema": gives})


def prompt(entry: dict[str, Any], as_words: bool) -> types.Prompt:
    schema = entry["input_schema"]
    arguments = [
        types.PromptArgument(
            name=name,
            description=schema["properties"].get(name, {}).get("description"),
            required=name in schema.get("required", ()),
        )
        for name in (typed_words.listed(schema) if as_words else schema["properties"])
    ]
    return types.Prompt(name=entry["name"], description=entry["description"], arguments=arguments)


def resource(entry: dict[str, Any]) -> types.Resource:
    return types.Resource(
        uri=entry["name"],
        name=entry["name"].rpartition("/")[2],
        description=entry["description"],
        mime_type=entry["mime_type"],
    )
