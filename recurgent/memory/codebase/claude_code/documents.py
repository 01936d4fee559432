"""Claude Code's JSON files, which belong to the user: our entries go in and out, and no more."""

from __future__ import annotations

import copy
import json
import math
import re
import shlex
from typing import Any

from ....storage.encoding import decode

Document = dict[str, Any]

_PROGRAM = r"(?:.*[/\\])?recurgent(?:\.exe)?"
_OUR_HOOK = re.compile(rf"(?:'{_PROGRAM}'|(?=\S+ (?:gate|hook \S+)\Z){_PROGRAM}) (?:gate|hook \S+)")


def parse(data: bytes | None) -> Document:
    """Raises ValueError for a file that would not come through a rewrite whole."""
    text = decode(data or b"").strip() or "{}"
    document = json.loads(
        text, object_pairs_hook=_once, parse_float=_finite, parse_constant=_finite
    )
    _expect(document, dict, "the file")
    _expect(document.get("mcpServers", {}), dict, "`mcpServers`")
    _expect(document.get("hooks", {}), dict, "`hooks`")
    for event, groups in document.get("hooks", {}).items():
        _expect(groups, list, f"`hooks.{event}`")
        for group in groups:
            _expect(group, dict, f"each of `hooks.{event}`")
            _expect(group.get("hooks", []), list, f"`hooks` within `hooks.{event}`")
    return dict(document)


def render(document: Document, like: bytes | None) -> bytes:
    """The document's bytes, with the indentation and line ends of the file that it replaces."""
    before = decode(like or b"")
    indent = re.search(r"\n([ \t]+)", before)
    text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    text = text.replace("\n", "\r\n") if "\r\n" in before else text
    return text.encode(errors="backslashreplace")


def added(document: Document, ours: Document, program: str) -> Document:
    """A copy with the plugin's entries, which are made to call `program`. Raises ValueError."""
    result = copy.deepcopy(document)
    for name, server in ours.get("mcpServers", {}).items():
        entry = result.setdefault("mcpServers", {}).setdefault(name, dict(server))
        if not _is_our_server(entry):
            raise ValueError(f"another MCP server is named `{name}`")
        entry["command"] = program
    for event, groups in copy.deepcopy(ours.get("hooks", {})).items():
        for hook in (hook for group in groups for hook in group["hooks"]):
            hook["command"] = shlex.quote(program) + hook["command"].removeprefix("recurgent")
        present = result.setdefault("hooks", {}).setdefault(event, [])
        if not all(group in present for group in groups):
            present[:] = _others(present) + groups
    return result


def removed(document: Document, ours: Document) -> Document:
    """A copy without our entries, and without the containers that only they filled."""
    result = copy.deepcopy(document)
    for name in ours.get("mcpServers", {}):
        if _is_our_server(result.get("mcpServers", {}).get(name)):
            del result["mcpServers"][name]
    for event, groups in document.get("hooks", {}).items():
        result["hooks"][event] = _others(groups)
        if groups and not result["hooks"][event]:
            del result["hooks"][event]
    return {key: value for key, value in result.items() if value or not document[key]}


def _others(groups: list[Document]) -> list[Document]:
    kept = []
    for group in groups:
        hooks = [hook for hook in group.get("hooks", []) if not _is_our_hook(hook)]
        if hooks or not group.get("hooks"):
            kept.append(group | {"hooks": hooks} if hooks else group)
    return kept


def _is_our_hook(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OUR_HOOK.fullmatch(str(hook.get("command"))))


def _is_our_server(entry: object) -> bool:
    return isinstance(entry, dict) and bool(re.fullmatch(_PROGRAM, str(entry.get("command"))))


def _once(pairs: list[tuple[str, Any]]) -> Document:
    document: Document = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"the key {key!r:.60} appears twice")
        document[key] = value
    return document


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.60} is not a number that JSON can hold")
    return number


def _expect(value: object, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be a JSON {'object' if kind is dict else 'array'}")
