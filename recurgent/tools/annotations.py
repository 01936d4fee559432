"""A JSON Schema as a Python annotation, from which a model learns how to call a host tool."""

from __future__ import annotations

import inspect
from typing import Any

from ..pickling import restore
from .schemas import ANY_JSON, PYTHON_TYPES

_MOST_CHARACTERS, _MOST_CHOICES, _MOST_STEPS = 500, 40, 200


class _Source(str):
    """Text whose `repr` has no quotes, because a signature shows an annotation by its `repr`."""

    __repr__ = str.__str__

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, ("annotation", str(self))


def annotation(schema: Any, root: Any = None) -> Any:
    """Such as `list[{'id': int, 'state': Literal['open', 'shut']}]`, as deep as there is room for.

    `root` holds what the schema refers to. Both may be another server's, and of any form.
    """
    for depth in (3, 2, 1, 0):
        text = _Writer(root or schema).text(schema, depth)
        if len(text) <= _MOST_CHARACTERS and text != "Any":
            return _Source(text)
    return inspect.Parameter.empty


def lookup(schema: Any, key: str) -> Any:
    """`schema[key]` or None. Another server's schema may not even be a dict."""
    return schema.get(key) if isinstance(schema, dict) else None


class _Writer:
    """Writes one schema as the text of an annotation, in a bounded number of steps."""

    def __init__(self, root: Any) -> None:
        self._definitions = lookup(root, "$defs") or lookup(root, "definitions")
        self._steps = 0

    def text(self, schema: Any, depth: int) -> str:
        self._steps += 1  # References may go round in a circle.
        if not isinstance(schema, dict) or self._steps > _MOST_STEPS:
            return "Any"
        if "$ref" in schema:
            return self.text(lookup(self._definitions, str(schema["$ref"]).split("/")[-1]), depth)
        if isinstance(choices := schema.get("enum"), list) and 0 < len(choices) <= _MOST_CHOICES:
            return f"Literal{choices!r}"
        kind, options = schema.get("type"), schema.get("anyOf") or schema.get("oneOf")
        if isinstance(kind, list):
            options = [schema | {"type": each} for each in kind]
        if options and isinstance(options, list):
            texts = dict.fromkeys([self.text(option, depth) for option in options])
            return "Any" if "Any" in texts or options == ANY_JSON else " | ".join(texts)
        if kind == "array" and (item := self.text(schema.get("items"), depth)) != "Any":
            return f"list[{item}]"
        if depth and (fields := schema.get("properties")) and isinstance(fields, dict):
            pairs = (f"{name!r}: {self.text(field, depth - 1)}" for name, field in fields.items())
            return f"{{{', '.join(pairs)}}}"
        if kind == "null":
            return "None"
        return str(PYTHON_TYPES[str(kind)].__name__) if str(kind) in PYTHON_TYPES else "Any"
