"""The server over streamable HTTP: on this machine only, and only for whoever has the token."""

from __future__ import annotations

import hmac
import os
import re
import secrets
import socket
from typing import Any

import uvicorn
from mcp.server.lowlevel import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import UsageError
from ..notices import notice

TOKEN_VARIABLE = "RECURGENT_MCP_TOKEN"

_HOST = "127.0.0.1"
_SHUTDOWN_SECONDS = 1


def serve_http(server: Server[Any], port: int) -> None:
    chosen = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", chosen):
        raise UsageError(f"{TOKEN_VARIABLE} must be ASCII without spaces, to fit in a header.")
    token = chosen or secrets.token_urlsafe(32)
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"Port {port} cannot be used: {reason}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    notice(f"serving MCP at http://{_HOST}:{listener.getsockname()[1]}/mcp")
    if not chosen:
        notice(f"send `Authorization: Bearer {token}`, or choose a token with {TOKEN_VARIABLE}")
    # Told that it is on loopback, the SDK refuses any other Host or Origin.
    app = _guarded(server.streamable_http_app(host=_HOST), token)
    config = uvicorn.Config(
        app, log_level="warning", ws="none", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Require the token. The SDK's own check would send clients looking for an OAuth server."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _has_token(Headers(scope=scope), token):
            await app(scope, receive, send)
        else:
            advice = "Send the server's token as `Authorization: Bearer TOKEN`."
            refusal = PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guard


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(
        given.strip().encode(), token.encode()
    )
