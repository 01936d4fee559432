"""One registry: a tool is a typed function, and MCP, the command line and agents all call it."""

from __future__ import annotations

from typing import Any

from . import context
from .errors import ToolError
from .groups import find
from .registry import Tool, tool
from .texts import prompt, resource

__all__ = ["Tool", "ToolError", "call", "context", "prompt", "resource", "tool"]


def call(name: str, arguments: dict[str, Any] | None = None) -> dict[str, Any]:
    """Call a tool by its name: JSON in, JSON out. Raises ToolError."""
    return find(context.tools(), name).reply(arguments or {}).data
