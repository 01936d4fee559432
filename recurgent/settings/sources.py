"""Reads settings from the environment, from a file, and from the definition of a class."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..project import working_folder
from ..storage.files import read_text
from .parsing import CONTRACT, GRANTS, MAY_BE_FALSE, PARSERS, PLACES, SWITCH_WORDS, parse, parse_all

FILE_LIMIT = 1_000_000

_KEYWORD_ONLY = (*CONTRACT, "keep", "notes", "capture", "lessons")
_PATHS = {*PLACES, "read", "write"}


def from_environment(skip: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for name in PARSERS.keys() - {*_KEYWORD_ONLY, *skip}:
        variable = f"RECURGENT_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            found[name] = parse(name, _from_text(name, text), f" (from {variable})")
    return found


def _from_text(name: str, text: str) -> Any:
    if name in MAY_BE_FALSE and text.lower() == "false":
        return False
    if name in GRANTS:
        separators = f"[,{os.pathsep}]" if name in ("read", "write") else ","
        return [part.strip() for part in re.split(separators, text) if part.strip()]
    if name in PLACES and text.lower() in SWITCH_WORDS:
        return SWITCH_WORDS[text.lower()]
    return text


def from_file(path: Path) -> dict[str, Any]:
    if not os.path.lexists(path) or os.path.isdir(path):
        return {}
    import tomllib

    try:
        if not os.path.isfile(path):
            raise ValueError("it is a broken link, or no regular file")
        table = _with_plain_names(tomllib.loads(read_text(path, FILE_LIMIT)))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: {error}. Mend or remove it.") from None
    for name in table.keys() & PLACES:
        table[name] = SWITCH_WORDS.get(str(table[name]).lower(), table[name])
    for name in table.keys() & _PATHS:
        table[name] = _relative_to(path.parent, table[name])
    if misplaced := table.keys() & set(_KEYWORD_ONLY):
        raise UsageError(f"`{misplaced.pop()}` in {path} belongs to one agent: give it by keyword.")
    return parse_all(table, f" (in {path})")


def from_definition(keywords: Mapping[str, Any], file: str | None, owner: str) -> dict[str, Any]:
    """The keywords of a class or a decorator, checked, with paths that start at its `file`."""
    folder = Path(os.path.realpath(file)).parent if file else Path(working_folder())
    found = dict(keywords)
    for name in found.keys() & _PATHS:
        found[name] = _relative_to(folder, found[name])
    if str(found.get("model")).endswith(".gguf") and (folder / found["model"]).is_file():
        found["model"] = str(folder / found["model"])
    parsed = parse_all(found, f" (of {owner})")
    # Defaults and links are resolved when an agent is made, but an iterator can be read only once.
    return found | {name: parsed[name] for name in parsed.keys() & {*GRANTS} - _PATHS}


def _with_plain_names(table: dict[str, Any]) -> dict[str, Any]:
    return {
        name.lower().replace("-", "_"): _with_plain_names(it) if isinstance(it, dict) else it
        for name, it in table.items()
    }


def _relative_to(folder: Path, value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        # A path that holds a null character is left for the setting's parser to refuse.
        return folder / os.path.expanduser(value) if value and "\0" not in str(value) else value
    is_many = isinstance(value, Iterable) and not isinstance(value, bytes | Mapping)
    return [_relative_to(folder, item) for item in value] if is_many else value
