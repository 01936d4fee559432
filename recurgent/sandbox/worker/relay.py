"""Makes `urllib.request` and name look-ups work in a worker, by asking the host to do them."""

from __future__ import annotations

import base64
import http.client
import io
import socket
import types
from typing import Any

from .link import Link


def install(link: Link) -> None:
    def request(
        connection: Any, method: str, url: str, body: Any = None, headers: Any = (), **_: Any
    ) -> None:
        secure = isinstance(connection, http.client.HTTPSConnection)
        timeout = connection.timeout if isinstance(connection.timeout, int | float) else None
        connection.relayed = (
            method,
            link.reach_out(
                "http",
                ["https" if secure else "http", connection.host, connection.port, url],
                method,
                {str(name): _text(value) for name, value in dict(headers).items()},
                None if body is None else base64.b64encode(_bytes(body)).decode(),
                timeout,
            ),
        )

    def getresponse(connection: Any) -> http.client.HTTPResponse:
        method, encoded = connection.relayed
        source: Any = types.SimpleNamespace(
            makefile=lambda _: io.BytesIO(base64.b64decode(encoded))
        )
        response = http.client.HTTPResponse(source, method=method)
        response.begin()
        return response

    def getaddrinfo(
        host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> list[Any]:
        name, service = (_text(part) if isinstance(part, bytes) else part for part in (host, port))
        query = name, service, family, type, proto, flags
        entries = link.reach_out("resolve", "getaddrinfo", *query)
        return [
            (socket.AddressFamily(family), socket.SocketKind(kind), proto, name, tuple(address))
            for family, kind, proto, name, address in entries
        ]

    def look_up(function: str) -> Any:
        def relayed(host: str) -> Any:
            answer = link.reach_out("resolve", function, _text(host))
            return tuple(answer) if isinstance(answer, list) else answer

        return relayed

    for owner, name, replacement in (
        (http.client.HTTPConnection, "request", request),
        (http.client.HTTPConnection, "getresponse", getresponse),
        (socket, "getaddrinfo", getaddrinfo),
        (socket, "gethostbyname", look_up("gethostbyname")),
        (socket, "gethostbyname_ex", look_up("gethostbyname_ex")),
        (socket, "gethostbyaddr", look_up("gethostbyaddr")),
    ):
        setattr(owner, name, replacement)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _bytes(body: Any) -> bytes:
    if hasattr(body, "read"):
        body = body.read()
    if isinstance(body, str):
        return body.encode("latin-1")
    return bytes(body) if isinstance(body, bytes | bytearray) else b"".join(map(_bytes, body))
