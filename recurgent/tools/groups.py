"""Finds tools by name and group. Manifests say what a group holds, so a listing loads no tool."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import UsageError
from ..runtime import extensions
from .errors import ToolError, as_tool_error, nearest
from .registry import Tool, entry_of
from .texts import Text

if TYPE_CHECKING:
    from ..runtime.host_tools import HostTool

Found = TypeVar("Found")

KINDS = ("tools", "prompts", "resources")
MANIFESTS = Path(__file__).with_name("manifests")


def groups() -> Mapping[str, extensions.ToolGroup]:
    return extensions.load().TOOL_GROUPS


def defined_in(group: str, kind: str) -> Iterator[Any]:
    """The group's members of one of the `KINDS`."""
    for module in groups()[group].modules():
        for member in [*vars(module).values()]:
            if isinstance(member, Tool) and member.__module__ != module.__name__:
                continue  # The module only imports this tool.
            if isinstance(member, Tool | Text) and getattr(member, "kind", "tools") == kind:
                yield member


def manifest(group: str, kind: str = "tools") -> list[dict[str, Any]]:
    return manifest_file(group)[kind]


@functools.cache
def manifest_file(group: str) -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads((MANIFESTS / f"{group}.json").read_bytes()))


class Catalog(Mapping[str, Tool[..., Any]]):
    """The tools that `chosen` names, singly or by group, or else all; and any `others`.

    Prompts and resources are chosen in the same way.
    """

    def __init__(
        self, chosen: Iterable[str] | None = None, others: Iterable[Tool[..., Any]] = ()
    ) -> None:
        self._chosen = None if chosen is None else set(chosen)
        self._others = {tool.name: tool for tool in others}
        self._loaded = dict(self._others)
        if self._chosen and self._chosen.difference(groups(), Catalog().entries):
            known = [*groups(), *(name for kind in KINDS for name in Catalog().listed(kind))]
            for name in sorted(self._chosen.difference(known)):
                guess = "".join(f" Did you mean `{near}`?" for near in nearest(name, known)[:1])
                raise UsageError(
                    f"No tool or group is named `{name}`.{guess} The groups are "
                    f"{', '.join(groups())}; `recurgent tool` lists the tools."
                )

    @functools.cached_property
    def entries(self) -> dict[str, dict[str, Any]]:
        """What a listing says of each tool."""
        return self.listed("tools") | {name: entry_of(tool) for name, tool in self._others.items()}

    def usually_listed(self) -> list[str]:
        """The names of the tools that a client is told of. The others can still be called."""
        return [name for name, it in self.entries.items() if it["listed"] or self._chosen]

    def listed(self, kind: str) -> dict[str, dict[str, Any]]:
        return {
            entry["name"]: entry | {"group": group}
            for group in groups()
            for entry in manifest(group, kind) + _custom(group, kind)
            if self._chosen is None or {group, entry["name"]} & self._chosen
        }

    def advice(self) -> str:
        offered = {entry.get("group") for entry in self.entries.values()}
        texts = [group.advice for name, group in groups().items() if name in offered]
        return "\n\n".join(filter(None, texts))

    def as_host_tools(self) -> list[HostTool]:
        return [each for tool in self.values() for each in tool.as_host_tools()]

    def text(self, kind: str, name: str) -> Text:
        """One of the "prompts" or "resources"."""
        offered = self.listed(kind)
        if name not in offered:
            names = ", ".join(offered) or "there are none"
            raise ToolError("NOT_FOUND", f"`{name[:100]}` is not among the {kind}: {names}.")
        found: Text = offered[name].get("text") or _load(offered[name], kind)
        return found

    def __getitem__(self, name: str) -> Tool[..., Any]:
        if name not in self._loaded:
            for listed, entry in self.entries.items():
                if name == listed or name in entry["aliases"]:
                    self._loaded[name] = _load(entry, "tools")
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def _custom(group: str, kind: str) -> list[dict[str, Any]]:
    texts = groups()[group].users_prompts() if kind == "prompts" else []
    return [text.entry() | {"text": text} for text in texts]


def _load(entry: dict[str, Any], kind: str) -> Any:
    for member in defined_in(entry["group"], kind):
        if member.name == entry["name"]:
            return member
    raise KeyError(entry["name"])


def built_in(name: str) -> Tool[..., Any]:
    return find(Catalog(), name)


def find(tools: Mapping[str, Found], name: str) -> Found:
    try:
        if found := tools.get(name):
            return found
    except Exception as error:  # Its module failed to load.
        raise as_tool_error(error) from error
    near = nearest(name, tools)
    raise ToolError(
        "TOOL_NOT_FOUND",
        f"No tool on offer is named `{name[:100]}`."
        + (f" Did you mean `{near[0]}`?" if near else ""),
        recovery_suggestions=["List the tools, and use one of their names."],
        related_tools=near,
    )
