"""Serves MCP on standard input and output."""

from __future__ import annotations

import asyncio
import json
import sys
from typing import Any

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

_PARSE_ERROR = types.ErrorData(code=types.PARSE_ERROR, message="Parse error: the line is not JSON.")


def serve_stdio(server: Server[Any]) -> None:
    asyncio.run(_serve(server))


async def _serve(server: Server[Any]) -> None:
    onward, screened = anyio.create_memory_object_stream[SessionMessage | Exception]()
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        # The SDK diverts the descriptor, but text left in the buffer would reach it at exit.
        sys.stdout = sys.stderr
        tasks.start_soon(server.run, screened, outgoing, server.create_initialization_options())
        async with onward:
            async for item in incoming:
                if _is_unanswered_garbage(item):
                    refusal = types.JSONRPCError(jsonrpc="2.0", id=None, error=_PARSE_ERROR)
                    await outgoing.send(SessionMessage(refusal))
                else:
                    await onward.send(item)


def _is_unanswered_garbage(item: object) -> bool:
    """The SDK answers a malformed request, but drops a line that is no JSON at all in silence."""
    if not isinstance(item, ValidationError) or item.errors()[0]["type"] != "json_invalid":
        return False
    try:
        json.loads(item.errors()[0]["input"].strip() or "null")
    except (ValueError, RecursionError) as error:
        return isinstance(error, json.JSONDecodeError)
    return False
