"""Where each tool lives. Manifests say what a group holds, so listing it imports nothing."""

from __future__ import annotations

import functools
import importlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .errors import ToolError, as_tool_error, nearest
from .registry import Tool, entry_of

#: After a change here or to a tool, run `make tools`.
GROUPS = {
    "agents": "recurgent.tools.agents",
    "formats": "recurgent.tools.format_response",
}
MANIFESTS = Path(__file__).with_name("manifests")


def defined_in(group: str) -> dict[str, Tool[..., Any]]:
    members = vars(importlib.import_module(GROUPS[group])).values()
    return {member.name: member for member in members if isinstance(member, Tool)}


@functools.cache
def manifest(group: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = json.loads((MANIFESTS / f"{group}.json").read_bytes())
    return entries


class Catalog(Mapping[str, Tool[..., Any]]):
    """The tools that `chosen` names, singly or by group, or else all; and any `others`."""

    def __init__(
        self, chosen: Iterable[str] | None = None, others: Iterable[Tool[..., Any]] = ()
    ) -> None:
        self._chosen = None if chosen is None else set(chosen)
        self._others = {tool.name: tool for tool in others}
        self._loaded = dict(self._others)
        if self._chosen:
            known = [*GROUPS, *Catalog()]
            for name in sorted(self._chosen.difference(known)):
                guess = "".join(f" Did you mean `{near}`?" for near in nearest(name, known)[:1])
                raise UsageError(
                    f"No tool or group is named `{name}`.{guess} The groups are "
                    f"{', '.join(GROUPS)}; `recurgent tool` lists the tools."
                )

    @functools.cached_property
    def entries(self) -> dict[str, dict[str, Any]]:
        """What a listing says of each tool."""
        registered = {
            entry["name"]: entry | {"group": group}
            for group in GROUPS
            for entry in manifest(group)
            if self._chosen is None or {group, entry["name"]} & self._chosen
        }
        return registered | {name: entry_of(tool) for name, tool in self._others.items()}

    def __getitem__(self, name: str) -> Tool[..., Any]:
        if name not in self._loaded:
            for listed, entry in self.entries.items():
                if name == listed or name in entry["aliases"]:
                    self._loaded[name] = defined_in(entry["group"])[listed]
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def find(tools: Mapping[str, Tool[..., Any]], name: str) -> Tool[..., Any]:
    try:
        if found := tools.get(name):
            return found
    except Exception as error:  # Its module failed to load.
        raise as_tool_error(error) from error
    raise ToolError(
        "TOOL_NOT_FOUND",
        f"No tool on offer is named `{name[:100]}`.",
        recovery_suggestions=["List the tools, and use one of their names."],
        related_tools=nearest(name, tools),
    )
