"""Another server's input schema, which may be of any form, as the parameters of a function."""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Container, Iterable
from typing import Any

from ...programs.program import function_name
from ..annotations import lookup

_DEEPEST = 4


def as_one_object(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema with the fields of all its alternatives. The server checks how they go together."""
    fields, required, others = _parts(schema, schema, _DEEPEST)
    if others is None:  # Servers leave that out where they mean no others, unless they name none.
        others = not fields and "properties" not in schema
    merged = {
        "type": "object",
        "properties": fields | {name: {} for name in required if name not in fields},
        "required": required,
        "additionalProperties": others,
    }
    options = (_parts(each, schema, _DEEPEST)[1] for each in _listed(schema, "oneOf", "anyOf"))
    if groups := [" and ".join(names) for names in options if names]:
        merged["description"] = f"Give {', or '.join(groups)}."
    return merged | {key: schema[key] for key in ("$defs", "definitions") if key in schema}


def _parts(schema: Any, root: Any, depth: int) -> tuple[dict[str, Any], list[str], Any]:
    """Its fields, those that it always requires, and what it says of other fields, if anything."""
    if not (isinstance(schema, dict) and depth):
        return {}, [], None
    definitions = lookup(root, "$defs") or lookup(root, "definitions")
    target = lookup(definitions, str(schema.get("$ref")).split("/")[-1])
    always = [_parts(it, root, depth - 1) for it in [target, *_listed(schema, "allOf")]]
    options = [_parts(it, root, depth - 1) for it in _listed(schema, "oneOf", "anyOf")]
    own = schema.get("properties")
    fields = dict(own) if isinstance(own, dict) else {}
    for name, field in (pair for part in always + options for pair in part[0].items()):
        is_new = fields.setdefault(name, field) == field
        fields[name] = field if is_new else {"anyOf": [fields[name], field]}
    required = [*map(str, _listed(schema, "required")), *(n for part in always for n in part[1])]
    required += [n for part in options[:1] for n in part[1] if all(n in it[1] for it in options)]
    said = [
        True if schema.get("patternProperties") else schema.get("additionalProperties"),
        *(part[2] for part in always + options),
    ]
    others = next((it for it in said if it not in (None, False)), False if False in said else None)
    return fields, [*dict.fromkeys(required)], others


def _listed(schema: dict[str, Any], *keywords: str) -> list[Any]:
    lists = (it for word in keywords if isinstance(it := schema.get(word), list))
    return [item for items in lists for item in items]


def identifiers(names: Iterable[str], taken: Container[str] = ()) -> dict[str, str]:
    """A distinct identifier for each name. A name that is one already keeps it, if it is free."""
    names, found = [*names], dict[str, str]()
    for name in sorted(names, key=lambda name: name != _spelled(name)):
        identifier = name if keyword.iskeyword(name) else _spelled(name)
        while keyword.iskeyword(identifier) or identifier in taken or identifier in found:
            identifier += "_"
        found[identifier] = name
    chosen = {name: identifier for identifier, name in found.items()}
    return {name: chosen[name] for name in names}


def _spelled(name: str) -> str:
    """The name as Python's parser would read it in a program, where `m²` cannot stand."""
    normal = unicodedata.normalize("NFKC", name)
    return function_name("".join(each if f"_{each}".isidentifier() else "_" for each in normal))
