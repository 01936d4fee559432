"""Response levels: the same reply in fewer tokens."""

from __future__ import annotations

import os
from typing import Any, Literal, get_args

from ..errors import UsageError

Level = Literal["full", "compact", "minimal"]
LEVELS: tuple[Level, ...] = get_args(Level)

_ITEMS = {"compact": 5, "minimal": 3}
_NOISE = frozenset(
    [
        "context_bridge",
        "duration_ms",
        "timing",
        "timings",
        "action_recommendations",
        "export_formats",
    ]
)
# A minimal reply keeps the first of these sets whose first field it has.
_ESSENTIALS = (
    ("thought_id", "mode", "confidence", "is_valid"),
    ("branch_id", "state", "confidence"),
    ("decision_id", "selected_option", "confidence"),
    ("session_id", "status"),
    ("preset_id", "status", "steps_completed"),
    ("is_valid", "reason"),
    ("results", "count"),
)
_OTHERWISE = ("id", "status", "confidence", "result")

_Schemas = list[dict[str, Any]]


def level_named(text: Any, source: str, default: Level = "full") -> Level:
    name = "" if text is None else str(text).strip().lower()
    for level in LEVELS:
        if level == (name or default):
            return level
    raise UsageError(f"`{source}` must be full, compact or minimal, not {name[:100]!r}.")


def default_level() -> Level:
    return level_named(os.environ.get("RESPONSE_FORMAT"), "RESPONSE_FORMAT")


def shorten(reply: Any, level: Level, schema: dict[str, Any] | None = None) -> Any:
    """The reply at `level`. It still fits `schema`, and what that leaves untyped stays whole."""
    if level == "full":
        return reply
    if isinstance(reply, dict) and level == "minimal":
        chosen = next((names for names in _ESSENTIALS if names[0] in reply), _OTHERWISE)
        wanted = {*chosen, "error", "error_code", *(schema or {}).get("required", ())}
        reply = {key: value for key, value in reply.items() if key in wanted} or reply
    elif isinstance(reply, dict) and schema is None and isinstance(reply.get("result"), dict):
        reply = reply["result"] | {key: value for key, value in reply.items() if key != "result"}
    walk = _Shortening(_ITEMS[level], schema)
    short = walk.value(reply, [schema or {}], ())
    if walk.cut and isinstance(short, dict) and "truncated" not in reply:
        declared = schema is not None and "truncated" in schema.get("properties", ())
        return short if declared else short | {"truncated": walk.cut}
    return short


class _Shortening:
    """One walk through a reply, which cuts its arrays and drops its optional empty fields."""

    def __init__(self, items: int, schema: dict[str, Any] | None) -> None:
        self._items, self._schema = items, schema
        #: The full length of each array that was cut, by its path.
        self.cut: dict[str, int] = {}

    def value(self, value: Any, schemas: _Schemas, path: tuple[str, ...]) -> Any:
        """Whichever of `schemas` the value fits, its shortened form fits too."""
        schemas = self._branches(schemas)
        if isinstance(value, list) and self._describes(schemas, "items"):
            keep = max([self._items, *(schema.get("minItems", 0) for schema in schemas)])
            if len(value) > keep:
                self.cut[".".join(path)] = len(value)
            inner = [schema["items"] for schema in schemas if "items" in schema]
            return [self.value(x, inner, (*path, str(i))) for i, x in enumerate(value[:keep])]
        if isinstance(value, dict) and self._describes(schemas, "properties"):
            return self._fields(value, schemas, path)
        return value

    def _fields(self, fields: dict[str, Any], schemas: _Schemas, path: tuple[str, ...]) -> Any:
        required = {name for schema in schemas for name in schema.get("required", ())}
        short = {}
        for name, value in fields.items():
            optional = name not in required
            if optional and name in _NOISE:
                continue
            if optional and name == "suggested_next_tools" and isinstance(value, list):
                name, value = "next_tools", [_tool_name(hint) for hint in value]
            inner = [s["properties"][name] for s in schemas if name in s.get("properties", ())]
            value = self.value(value, inner, (*path, name))
            if not optional or value not in (None, "", [], {}):
                short[name] = value
        return short

    def _describes(self, schemas: _Schemas, keyword: str) -> bool:
        return self._schema is None or any(keyword in schema for schema in schemas)

    def _branches(self, schemas: _Schemas) -> _Schemas:
        found = []
        for schema in schemas:
            if self._schema and "$ref" in schema:
                schema = self._schema["$defs"][schema["$ref"].rpartition("/")[2]]
            found += [schema, *self._branches(schema.get("anyOf", []))]
        return found


def _tool_name(hint: Any) -> Any:
    return hint.get("server_tool", hint.get("tool", hint)) if isinstance(hint, dict) else hint
