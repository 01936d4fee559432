"""Fits any JSON Schema to the narrow dialect that hosted structured output accepts."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from .base import CODE_SCHEMA, Request, Schema
from .thinking import without_thinking

_KEPT = ("type", "enum", "const", "description")
_UNSUPPORTED = ("allOf", "oneOf", "not", "prefixItems", "patternProperties")
_STRUCTURAL = ("anyOf", "items", "properties", "required", "additionalProperties")
_UNSAID = ("title", "$defs", "$schema")
_UNION_LIMIT = 16


@dataclass(frozen=True)
class Format:
    """How to ask for a schema: by `strict` where the dialect can say it, and in words where not."""

    request: Request
    strict: Schema | None = None
    wrapped: bool = False

    @classmethod
    def of(cls, request: Request) -> Format:
        schema = request.schema
        if schema is None or is_plain_text(schema):
            return cls(request)
        try:
            strict = _strict(schema, schema, ())
        except (LookupError, TypeError):
            return cls(request)
        if _unions(strict) > _UNION_LIMIT:
            return cls(request)
        if strict.get("type") == "object":
            return cls(request, strict)
        return cls(request, _object({"value": strict}), wrapped=True)

    def system(self, enforced: bool = True) -> str:
        """The system prompt, which spells the schema out unless the service enforces it.

        Servers other than the vendors' may accept a schema and ignore it. A program needs no
        words either way, since it is understood without its JSON.
        """
        said = (self.strict and enforced) or self.request.schema == CODE_SCHEMA
        return self.request.system if said else in_words(self.request)

    def unwrap(self, text: str) -> str:
        """The answer in a reply's text."""
        text = without_thinking(text)
        try:
            if self.wrapped and (opening := re.match(r'\s*\{\s*"value"\s*:\s*', text)):
                # The value is cut out as it was written, because a float would lose digits.
                decoder = json.JSONDecoder(strict=False, parse_int=str)
                return text[opening.end() : decoder.raw_decode(text, opening.end())[1]]
            return json.dumps(json.loads(text, strict=False)["value"]) if self.wrapped else text
        except (ValueError, LookupError, TypeError, RecursionError):
            return text


def is_plain_text(schema: Schema) -> bool:
    return schema == {"type": "string"}


def in_words(request: Request) -> str:
    if request.schema is None or is_plain_text(request.schema):
        return request.system
    schema = json.dumps(request.schema, separators=(",", ":"))
    return f"{request.system}\n\nReply with nothing but JSON that fits this schema: {schema}"


def _strict(schema: Any, root: Schema, followed: tuple[str, ...]) -> Schema:
    """Raises TypeError for what the dialect cannot say: recursion, open objects, any value."""
    if not isinstance(schema, dict) or any(word in schema for word in _UNSUPPORTED):
        raise TypeError
    if reference := schema.get("$ref"):
        if reference in followed:
            raise TypeError
        target = root["$defs"][reference.removeprefix("#/$defs/")]
        if not isinstance(target, dict):
            raise TypeError
        beside = {word: value for word, value in schema.items() if word != "$ref"}
        # A field's own description or default may replace the target's; a constraint may not.
        if (beside.keys() & target.keys()) - {"description", "default", *_UNSAID}:
            raise TypeError
        return _strict(target | beside, root, (*followed, reference))
    strict = {word: schema[word] for word in _KEPT if word in schema}
    # Bounds and formats are checked on arrival; the model hears of them in the description.
    if hints := {w: v for w, v in schema.items() if w not in (*_KEPT, *_STRUCTURAL, *_UNSAID)}:
        strict["description"] = f"{strict.get('description', '')} {json.dumps(hints)}".strip()
    if "anyOf" in schema:
        if schema.keys() & {"type", *_STRUCTURAL} != {"anyOf"}:
            raise TypeError
        return strict | {"anyOf": [_strict(option, root, followed) for option in schema["anyOf"]]}
    if schema["type"] == "array":
        return strict | {"items": _strict(schema["items"], root, followed)}
    if schema["type"] == "object" and _lists_its_keys(schema):
        fields = schema["properties"].items()
        return strict | _object({name: _strict(field, root, followed) for name, field in fields})
    if {"object", "array"} & {*(kind if isinstance(kind := schema["type"], list) else [kind])}:
        raise TypeError
    return strict


def _lists_its_keys(schema: Schema) -> bool:
    """Whether an object with exactly the named properties is what the schema has in mind."""
    names = schema.get("properties", {}).keys()
    closed = schema.get("additionalProperties", not names) is False
    return closed and names >= {*schema.get("required", ())}


def _unions(strict: Schema) -> int:
    parts = [*strict.get("anyOf", ()), *strict.get("properties", {}).values()]
    parts += [strict["items"]] if "items" in strict else []
    return ("anyOf" in strict or isinstance(strict["type"], list)) + sum(map(_unions, parts))


def _object(properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
