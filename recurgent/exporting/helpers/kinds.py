"""Tells which of a method's programs a value is for. `programs.kinds` names the places."""

import hashlib
from collections import deque
from pathlib import PurePath
from typing import Any

from .objects import _named_parts


def _has_kinds(value: Any, kinds: dict[str, list[str]], place: str = "") -> bool:
    """Whether it has one of the `kinds` at each place, such as "[]" for its items.

    None and empty collections fit any kind.
    """
    is_sequence = isinstance(value, list | tuple | set | frozenset | deque)
    if value is None or ((is_sequence or isinstance(value, dict)) and not value):
        return True
    library = type(value).__module__.partition(".")[0]
    if library == "numpy" and not hasattr(value, "__len__") and hasattr(value, "item"):
        value, library = value.item(), ""
    name = "path" if isinstance(value, PurePath) else type(value).__name__.lower()
    name = {"int": "number", "float": "number", "simplenamespace": "namespace"}.get(name, name)
    if library in ("numpy", "pandas", "polars", "pyarrow"):
        name = {"timestamp": "datetime", "timedelta": name}.get(name, f"{library}.{name}")
    if name not in map(str.lower, kinds.get(place, [name])):
        return False
    if isinstance(value, dict):
        parts = [
            pair
            for key, item in value.items()
            for column in [hashlib.sha256(str(key).encode()).hexdigest()[:8]]
            for pair in [("[key]", key), ("[]", item), (f"[{key!r}]", item), (f"[#{column}]", item)]
        ]
    elif is_sequence:
        names = getattr(value, "_fields", range(8))
        parts = [("[]", item) for item in value]
        parts += [(f".{key}", item) for key, item in zip(names, value, strict=False)]
    else:
        parts = [(f".{key}", item) for key, item in (_named_parts(value) or {}).items()]
    return all(
        _has_kinds(part, kinds, place + step)
        for step, part in parts
        if any(each.startswith(place + step) for each in kinds)
    )
