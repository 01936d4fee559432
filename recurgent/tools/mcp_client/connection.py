"""One session with an MCP server, run by a thread of its own so that any thread can use it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import ContextVar
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from recurgent_providers.base import retry_after

from ...runtime.host_tools.waiting import wait_for
from .failures import ConnectionLost, HttpRefusal

Value = TypeVar("Value")

_CLOSING_SECONDS = 10

#: The HTTP responses to one request. The SDK sends it in the context of the task that made it.
_responses: ContextVar[list[httpx2.Response]] = ContextVar("recurgent_mcp_responses")


class Connection:
    """An open session with one server, which belongs to the process that opened it."""

    def __init__(
        self, target: str | list[str], token: str | None, env: dict[str, str], seconds: float
    ) -> None:
        self.process = os.getpid()
        self._seconds, self._closing = seconds, threading.Event()
        self._ready: Future[tuple[Client, asyncio.AbstractEventLoop]] = Future()
        self._ready.set_running_or_notify_cancel()
        session = self._hold(_transport(target, token, env))
        self._thread = threading.Thread(target=asyncio.run, args=[session], daemon=True)
        self._thread.start()

    @property
    def is_ready(self) -> bool:
        return self._ready.done() and not self._ready.exception()

    def request(self, send: Callable[[Client], Coroutine[Any, Any, Value]]) -> Value:
        """Raises ConnectionLost, HttpRefusal, TimeoutError, or what the server answered."""
        client, loop = wait_for(self._ready, self._seconds)
        if loop.is_closed():
            raise ConnectionLost("the connection was closed")
        future = asyncio.run_coroutine_threadsafe(_outcome(client, send), loop)
        try:
            return wait_for(future, self._seconds)
        except CancelledError:  # Every request is cancelled when its session ends.
            raise ConnectionLost("the connection was closed") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise ConnectionLost(str(error)) from None
        except (OSError, httpx2.HTTPError, anyio.BrokenResourceError) as error:
            if isinstance(error, TimeoutError):
                raise
            raise ConnectionLost(_reason(error)) from None

    def close(self) -> None:
        """End the session, and the server's process if it has one."""
        if self.process == os.getpid():
            self._closing.set()
            if self._thread is not threading.current_thread():
                self._thread.join(_CLOSING_SECONDS)

    async def _hold(self, transport: Any) -> None:
        async def until_closed() -> None:
            while not self._closing.is_set():
                await anyio.sleep(0.05)
            tasks.cancel_scope.cancel()

        reason = "the connection was closed"
        _responses.set(responses := list[httpx2.Response]())
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(until_closed)
                async with Client(transport) as client:
                    self._ready.set_result((client, asyncio.get_running_loop()))
                    await anyio.sleep_forever()
        except Exception as error:
            reason = _reason(error)
        if not self._ready.done():
            self._ready.set_exception(_refusal(responses) or ConnectionLost(reason))


async def _outcome(client: Client, send: Callable[[Client], Coroutine[Any, Any, Value]]) -> Value:
    _responses.set(responses := list[httpx2.Response]())
    try:
        return await send(client)
    except MCPError as error:
        if refusal := _refusal(responses):
            raise refusal from None
        # Older servers answer 400, and not 404, to every request of a session that they have lost.
        if _is_bad_request_in_session(responses):
            with contextlib.suppress(MCPError):
                await client.list_tools(cache_mode="bypass")
            if _is_bad_request_in_session(responses):
                raise ConnectionLost(str(error)) from None
        raise


def _refusal(responses: list[httpx2.Response]) -> HttpRefusal | None:
    """The SDK's own error leaves out the status."""
    status = responses[-1].status_code if responses else 200
    if status < 500 and status not in (401, 403, 408, 429):
        return None
    if status == 500 and "json" in responses[-1].headers.get("content-type", ""):
        return None  # The body has the server's own error.
    return HttpRefusal(status, retry_after(responses[-1].headers))


def _is_bad_request_in_session(responses: list[httpx2.Response]) -> bool:
    return any(
        it.status_code == 400 and "mcp-session-id" in it.request.headers for it in responses[-1:]
    )


@contextlib.asynccontextmanager
async def _transport(
    target: str | list[str], token: str | None, env: dict[str, str]
) -> AsyncIterator[Any]:
    if isinstance(target, list):
        command = StdioServerParameters(command=target[0], args=target[1:], env=env)
        # In a notebook, `sys.stderr` is no file that a process could inherit.
        async with stdio_client(command, sys.__stderr__ or sys.stderr) as streams:
            yield streams
        return

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            _responses.get([]).append(response)

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [note]}) as http,
        streamable_http_client(target, http_client=http) as streams,
    ):
        yield streams


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
