"""The registry as an MCP server. Each call runs in a thread, so a slow one holds up no other."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, TypeVar

import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from pydantic_core import to_json

from ..settings import with_fixed_grants
from ..tools import ToolError, context, formats
from ..tools.groups import Catalog, find
from ..tools.texts import Text
from . import essentials, listings, typed_words

Value = TypeVar("Value")

_CALLS_AT_ONCE = 256
_SECONDS_BETWEEN_REPORTS = 0.1


def server_of(
    tools: Catalog,
    settings: Mapping[str, Any],
    root: str | None = None,
    essential: list[str] | None = None,
) -> Server[Any]:
    """A server of `tools`. `settings` are the Agent keywords for every agent that a tool makes.

    With `essential`, only the tools of those names are listed, and without their output schemas.
    """
    level, threads = formats.default_level(), anyio.CapacityLimiter(_CALLS_AT_ONCE)
    settings = with_fixed_grants(settings)

    @functools.cache
    def listing() -> list[types.Tool]:
        if essential:
            return [listings.briefly(tools.entries[name]) for name in essential]
        return [listings.in_full(tools.entries[name]) for name in tools.usually_listed()]

    async def list_tools(_request: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listing())

    async def in_thread(request: ServerRequestContext[Any], job: Callable[[], Value]) -> Value:
        cancelled = threading.Event()
        caller = context.Context(settings, tools, _Reporter(request), root, _client_of(request))

        def work() -> Value:
            # The runtime is imported at the first call, so that the server starts quickly.
            from ..runtime.call import cancellation

            context.current.set(caller)
            cancellation.set(cancelled)
            return job()

        try:
            return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=threads)
        except asyncio.CancelledError:
            cancelled.set()
            raise

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            data, text, is_failure = await in_thread(
                request, lambda: find(tools, params.name).reply(params.arguments or {}, level)
            )
        except ToolError as error:
            # An error goes as text, because clients check structured content against the schema.
            return types.CallToolResult(content=[_text(error.to_dict())], is_error=True)
        return types.CallToolResult(
            content=[_text(text or data)], structured_content=data, is_error=is_failure
        )

    async def with_text(
        request: ServerRequestContext[Any], kind: str, name: str, use: Callable[[Text], Value]
    ) -> Value:
        try:
            return await in_thread(request, lambda: use(tools.text(kind, name)))
        except ToolError as error:
            code = types.INTERNAL_ERROR if error.code == "INTERNAL_ERROR" else types.INVALID_PARAMS
            raise MCPError(code, error.message, error.to_dict()) from None

    async def list_prompts(
        request: ServerRequestContext[Any], _params: object
    ) -> types.ListPromptsResult:
        entries, as_words = tools.listed("prompts").values(), _types_words(request)
        return types.ListPromptsResult(
            prompts=[listings.prompt(entry, as_words) for entry in entries]
        )

    async def get_prompt(
        request: ServerRequestContext[Any], params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        def render(prompt: Text) -> str:
            given = params.arguments or {}
            if _types_words(request):
                given = typed_words.joined(prompt.entry()["input_schema"], given)
            return prompt.render(given)

        text = await with_text(request, "prompts", params.name, render)
        message = types.PromptMessage(role="user", content=_text(text))
        return types.GetPromptResult(messages=[message])

    async def complete(
        request: ServerRequestContext[Any], params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        values: list[str] = []
        if isinstance(params.ref, types.PromptReference):
            name, typed = params.argument.name, params.argument.value
            values = await with_text(
                request, "prompts", params.ref.name, lambda it: it.complete(name, typed)
            )
        return types.CompleteResult(completion=types.Completion(values=values))

    async def list_resources(_request: object, _params: object) -> types.ListResourcesResult:
        entries = tools.listed("resources").values()
        return types.ListResourcesResult(resources=[*map(listings.resource, entries)])

    async def read_resource(
        request: ServerRequestContext[Any], params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        text = await with_text(request, "resources", params.uri, lambda it: it.render({}))
        mime_type = tools.listed("resources")[params.uri]["mime_type"]
        content = types.TextResourceContents(uri=params.uri, text=text, mime_type=mime_type)
        return types.ReadResourceResult(contents=[content])

    return Server(
        "recurgent",
        version=version("recurgent"),
        instructions="\n\n".join([tools.advice(), essentials.ADVICE * bool(essential)]).strip()
        or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        # Without this lookup, the SDK lists every tool at each call over HTTP.
        get_tool_input_schema=lambda name: tools.entries.get(name, {}).get("input_schema"),
    )


def _client_of(request: ServerRequestContext[Any]) -> str:
    """An HTTP session's id. Newer protocols have no sessions, and then the name has to do."""
    hello, headers = request.session.client_params, getattr(request.request, "headers", {})
    return headers.get("mcp-session-id") or (hello and hello.client_info.name) or "unnamed"


def _types_words(request: ServerRequestContext[Any]) -> bool:
    hello = request.session.client_params
    return bool(hello and hello.client_info.name in typed_words.CLIENTS)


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
