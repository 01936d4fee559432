"""Where the runtime meets the floors above it."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .runtime.host_tools import HostTool, Memory, ToolSource
from .settings import Settings
from .tools.groups import Catalog


def lender_named(text: str) -> ToolSource:
    """What a string in the `tools` grant stands for: a tool, a group, or an MCP server's URL."""
    if text.lower().startswith(("http://", "https://")):
        server: ToolSource = importlib.import_module("recurgent.tools.mcp_client.client").McpServer(
            text
        )
        return server
    return _Tools(Catalog([text]))


def memories_for(settings: Settings) -> Iterable[Memory]:
    if settings.notes:
        from .memory.agent_memory import AgentNotes

        yield AgentNotes(settings)
    if settings.lessons:
        from .memory.codebase.agent_lessons import AgentLessons

        yield AgentLessons()


def ranks(query: str, texts: list[str]) -> dict[int, float]:
    from .search import scratch

    return scratch.ranks(query, texts)


def witness(name: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
    from .reasoning.experience import recording

    return recording.witness(name, arguments, run)


@dataclass(frozen=True)
class _Tools:
    catalog: Catalog

    def as_host_tools(self) -> Iterable[HostTool]:
        return [host_tool for tool in self.catalog.values() for host_tool in tool.as_host_tools()]
