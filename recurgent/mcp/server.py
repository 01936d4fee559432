"""Tools as an MCP server. Each call runs in a thread, so that a slow one holds up no other."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import math
import sys
import threading
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic_core import to_json

from ..tools import ToolError, context, formats
from ..tools.groups import Catalog, find

_CALLS_AT_ONCE = 256
_SECONDS_BETWEEN_REPORTS = 0.1
_FORMAT_LEVEL = {"type": "string", "enum": formats.LEVELS, "description": "Shortens the reply."}


def server_of(tools: Catalog, settings: Mapping[str, Any]) -> Server[Any]:
    """`settings` are the Agent keywords for every agent that a tool makes."""
    level, threads = formats.default_level(), anyio.CapacityLimiter(_CALLS_AT_ONCE)

    @functools.cache
    def listing() -> list[types.Tool]:
        return [_listed(entry) for entry in tools.entries.values()]

    async def list_tools(_request: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listing())

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        cancelled = threading.Event()
        situation = context.Context(settings, tools, _Reporter(request))

        def work() -> types.CallToolResult:
            # Not before a call needs it: it slows the start.
            from ..runtime.call import cancellation

            context.current.set(situation)
            cancellation.set(cancelled)
            try:
                data, text = find(tools, params.name).reply(params.arguments or {}, level)
            except ToolError as error:
                # Not as structured content, which clients hold against the output schema.
                return types.CallToolResult(content=[_text(error.to_dict())], is_error=True)
            return types.CallToolResult(content=[_text(text or data)], structured_content=data)

        try:
            return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=threads)
        except asyncio.CancelledError:
            cancelled.set()
            raise

    return Server(
        "recurgent",
        version=version("recurgent"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # Without it, the SDK lists every tool at each call over HTTP.
        get_tool_input_schema=lambda name: tools.entries.get(name, {}).get("input_schema"),
    )


def serve_stdio(server: Server[Any]) -> None:
    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            # The SDK diverts the descriptor, but text left in the buffer would reach it at exit.
            sys.stdout = sys.stderr
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())


def _listed(entry: dict[str, Any]) -> types.Tool:
    schema = entry["input_schema"]
    properties = dict(schema["properties"])
    properties.setdefault("format_level", _FORMAT_LEVEL)
    return types.Tool(
        name=entry["name"],
        description=entry["description"],
        input_schema=schema | {"properties": properties},
        output_schema=entry["output_schema"],
        annotations=types.ToolAnnotations(read_only_hint=entry["read_only"]),
    )


def _text(content: str | dict[str, Any]) -> types.TextContent:
    text = content if isinstance(content, str) else to_json(content, fallback=repr).decode()
    return types.TextContent(text=text)


class _Reporter:
    """Sends a tool's progress from its thread: a new step at once, and the rest now and then."""

    def __init__(self, request: ServerRequestContext[Any]) -> None:
        self._session = request.session
        self._loop, self._lock = asyncio.get_running_loop(), threading.Lock()
        self._due, self._done = 0.0, -math.inf
        self._step: str | None = None

    def __call__(self, done: float, total: float | None, step: str | None) -> None:
        with self._lock:
            step = step or self._step
            if step == self._step and (time.monotonic() < self._due or done <= self._done):
                return
            # The protocol wants each figure above the last, even where only the step is new.
            self._done, self._step = max(done, math.nextafter(self._done, math.inf)), step
            report = self._session.report_progress(self._done, total, step)
            # Waiting keeps it ahead of the result. A client that has left is no fault of the tool.
            with contextlib.suppress(Exception):
                asyncio.run_coroutine_threadsafe(report, self._loop).result()
            self._due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
