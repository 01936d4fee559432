"""A value as JSON data from which nothing is missing, for a model that must judge it."""

from __future__ import annotations

import base64
import enum
import inspect
import json
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any

from ..sandbox.shared import data, record_types
from ..storage.redaction import MASK
from .secret_values import fields

# Python refuses to print an integer of more than 4,300 digits.
_PRINTABLE = 10**4000
_COLLECTION_LIMIT = 1_000_000


class Unshowable(ValueError):
    """A value has no form in which a model could read all of it. The message says why."""


def says_its_name(member: enum.Enum) -> bool:
    return isinstance(member.value, str) and _letters(member.value) == _letters(member.name)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()


def whole(value: Any, may_consume: bool = False) -> Any:
    """The value as JSON data. Raises Unshowable.

    An iterator is read only with `may_consume`, because that uses it up.
    """
    kind = type(value)
    if value is None or kind in (str, bool, float):
        return value
    if kind is int:
        return value if abs(value) < _PRINTABLE else str(Decimal(value))
    if isinstance(value, enum.Enum):
        if value.name and says_its_name(value):
            return value.value
        return f"{kind.__name__}.{value.name} ({value.value!r})"
    if hasattr(kind, "get_secret_value"):
        return MASK
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"$": "bytes", "v": base64.b64encode(value).decode()}
    if record_types.is_model(kind):  # Its class may rename, add and exclude fields.
        return whole(value.model_dump(by_alias=True, warnings=False), may_consume)
    if (entries := fields(value)) is not None:
        return _mapping(entries, may_consume)
    # The `repr` of an array or a table leaves out its middle.
    if hasattr(kind, "to_dict") and kind.__module__.startswith(("pandas", "polars")):
        return whole(value.to_dict(), may_consume)
    if data.library_of(kind) and (made := data.plain(value)) is not value:
        return whole(made, may_consume)
    if hasattr(kind, "tolist"):
        return whole(value.tolist(), may_consume)
    if isinstance(value, Collection) and not isinstance(value, str):
        if len(value) > _COLLECTION_LIMIT:
            raise Unshowable(f"it is too large, with {len(value):,} items in one collection")
        return [whole(item, may_consume) for item in value]
    if isinstance(value, Iterator):
        if not may_consume:
            raise Unshowable(f"reading a {kind.__name__} would use it up")
        return whole([item for item, _ in zip(value, range(_COLLECTION_LIMIT + 1), strict=False)])
    return _other(value)


def _mapping(entries: Mapping[Any, Any], may_consume: bool) -> Any:
    pairs = [[whole(key), whole(item, may_consume)] for key, item in entries.items()]
    shown = {key if type(key) is str else json.dumps(key): item for key, item in pairs}
    return shown if len(shown) == len(pairs) else pairs  # The keys 1 and "1" are one in JSON.


def _other(value: Any) -> Any:
    import pydantic_core

    try:
        return pydantic_core.to_jsonable_python(value)
    except ValueError:
        kind = type(value)
    if inspect.isroutine(value) or isinstance(value, type):
        return f"<{kind.__name__} {value.__name__}>"
    text = repr(value)
    if " at 0x" not in text and "..." not in text:
        return text
    names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
    if public := {name: getattr(value, name, None) for name in names if name[0] != "_"}:
        return whole(public)
    if " at 0x" not in (said := str(value)) and said != text:
        return said
    raise Unshowable(f"a {kind.__name__} has no public fields, and no `repr` that says all of it")
