"""JSON Schemas as clients and models take them best: without references or rare keywords."""

from __future__ import annotations

import re
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

PYTHON_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}

_MAPS_OF_SCHEMAS = ("properties", "$defs")
_HOLDERS_OF_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "allOf")
_UNWANTED = ("title", "discriminator", "propertyNames")
ANY_JSON = [
    *({"type": kind} for kind in ("object", "string", "number", "boolean", "null")),
    {"type": "array", "items": {}},
]


def schema_of(adapter: TypeAdapter[Any], mode: Literal["validation", "serialization"]) -> Any:
    schema = adapter.json_schema(mode=mode, schema_generator=_Unsorted)
    definitions = schema.pop("$defs", {})
    recursive: set[str] = set()

    def plain(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [plain(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if name := node.get("$ref", "").removeprefix("#/$defs/"):
            if name in within:
                recursive.add(name)
                return node
            beside = {key: value for key, value in node.items() if key != "$ref"}
            return plain(definitions[name] | beside, (*within, name))
        node = _portable(node)
        if mode == "serialization" and node.get("additionalProperties") is False:
            del node["additionalProperties"]  # A shortened reply adds a note of what it left out.
        for key in node.keys() & _MAPS_OF_SCHEMAS:
            node[key] = {field: plain(part, within) for field, part in node[key].items()}
        for key in node.keys() & _HOLDERS_OF_SCHEMAS:
            node[key] = plain(node[key], within)
        if mode == "validation" and node.keys() <= {"description", "default"}:
            node["anyOf"] = ANY_JSON  # Told no type, a client may send JSON as a string.
        return node

    schema = plain(schema, ())
    if recursive:
        schema["$defs"] = {name: plain(part, (*definitions,)) for name, part in definitions.items()}
    return schema


def with_spelled_numbers(schema: Any) -> Any:
    """An output schema in which a number may be one of the texts that stand for what JSON lacks."""
    if isinstance(schema, list):
        return [*map(with_spelled_numbers, schema)]
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "number":
        return {"anyOf": [schema, {"type": "string", "enum": ["Infinity", "-Infinity", "NaN"]}]}
    return {key: with_spelled_numbers(part) for key, part in schema.items()}


def _portable(given: dict[str, Any]) -> dict[str, Any]:
    """The schema less what makes a model's server refuse a request. The tool still checks it."""
    node = {key: value for key, value in given.items() if key not in _UNWANTED}
    if "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")
    for values in node.pop("patternProperties", {}).values():
        node["additionalProperties"] = values
    # llama.cpp takes a pattern only if it is anchored, and knows few escapes.
    pattern = node.pop("pattern", "")
    if re.fullmatch(r"\^[^\\]*\$", pattern):
        node["pattern"] = pattern
    elif pattern == r"\S":
        node.setdefault("minLength", 1)
    return node


class _Unsorted(GenerateJsonSchema):
    """Leaves a schema's keys in the order in which they were made, where pydantic sorts them."""

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value
