"""Picoschema: what notes of a type should hold, as lines such as `glaze?(array): string`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .frontmatter import spelled

_KEY = re.compile(
    r"(?P<name>[^?(]+)(?P<optional>\?)?\s*"
    r"(?:\(\s*(?P<shape>array|enum|object)\s*(?:,.*)?\)(?P<optional_after>\?)?)?",
    re.IGNORECASE | re.DOTALL,
)
# Digits may be grouped, as in 1,200 or 1.200.000 or 1,20,000, and a decimal mark may be a comma.
_WHOLE = r"[-+\u2212]?(?:\d+|\d{1,3}(?P<gap>[\s,._'\u2019])(?:\d{2,3}(?P=gap))*\d{3})"
#: How the values of each scalar type are written.
SCALARS = {
    "boolean": re.compile("true|false|yes|no|on|off", re.IGNORECASE),
    # One point alone marks a fraction: 1.250 is no integer.
    "integer": re.compile(rf"(?![^.]*\.0*[1-9]\d*\Z){_WHOLE}(?:[.,]0+)?"),
    "number": re.compile(rf"(?:{_WHOLE}(?:[.,]\d+)?|[-+\u2212]?\.\d+)(?:[eE][-+]?\d+)?"),
    "string": re.compile(".*", re.DOTALL),
}


@dataclass(frozen=True)
class Field:
    """One field that a schema declares."""

    name: str
    #: A scalar's name, `enum`, `object`, or the type of the notes that it refers to.
    type: str = "string"
    required: bool = True
    is_array: bool = False
    choices: tuple[str, ...] = ()
    #: The fields of an object.
    parts: tuple[Field, ...] = ()

    @property
    def is_reference(self) -> bool:
        return self.type[:1].isupper()

    def declaration(self) -> tuple[str, str]:
        """The key and the value that declare it."""
        return self.name + "?" * (not self.required) + "(array)" * self.is_array, self.type


@dataclass(frozen=True)
class Schema:
    """The fields that the notes of one type should have."""

    entity: str
    fields: tuple[Field, ...]
    front_matter: tuple[Field, ...] = ()
    is_strict: bool = False


def parse(front_matter: Mapping[str, Any], entity: str) -> Schema:
    """The schema in a note's front matter. Raises ValueError."""
    settings = front_matter.get("settings") or {}
    if not isinstance(settings, Mapping):
        raise ValueError("`settings` must be a mapping")
    mode = str(settings.get("validation") or "warn").strip().lower()
    if mode not in ("warn", "strict", "error"):
        raise ValueError(f"`validation` must be warn or strict, not {mode[:100]!r}")
    return Schema(
        entity,
        _fields(front_matter.get("schema"), "schema"),
        _fields(settings.get("frontmatter") or {}, "frontmatter"),
        is_strict=mode != "warn",
    )


def _fields(declared: Any, where: str) -> tuple[Field, ...]:
    if not isinstance(declared, Mapping):
        raise ValueError(f"`{where}` must be a mapping of fields, such as `name: string`")
    return tuple(_field(str(key).strip(), value) for key, value in declared.items())


def _field(key: str, value: Any) -> Field:
    parts = _KEY.fullmatch(key)
    if parts is None:
        raise ValueError(
            f"the key {key[:100]!r} is not a name, then perhaps `?`, then perhaps "
            "(array), (enum) or (object)"
        )
    name, shape = parts["name"].strip(), (parts["shape"] or "").lower()
    required, is_array = not (parts["optional"] or parts["optional_after"]), shape == "array"
    if shape == "enum":
        return Field(name, "enum", required, choices=_choices(name, value))
    if shape == "object" or isinstance(value, Mapping):
        inner = _fields(value, name) if isinstance(value, Mapping) else ()
        return Field(name, "object", required, is_array, parts=inner)
    if isinstance(value, list):
        raise ValueError(f"`{name}` lists values, so its key must end in (enum)")
    kind = str(value or "").partition(",")[0].strip() or "any"
    is_scalar = kind.lower() in (*SCALARS, "any")
    return Field(name, kind.lower() if is_scalar else kind, required, is_array)


def _choices(name: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        text = value.strip()
        listed = text[1:].partition("]")[0] if text.startswith("[") else text
        value = [choice.strip().strip("\"'") for choice in listed.split(",") if choice.strip()]
    if not (value and isinstance(value, list)):
        raise ValueError(f"`{name}` is an enum, so it needs a list of values, such as [a, b]")
    return tuple(map(spelled, value))
