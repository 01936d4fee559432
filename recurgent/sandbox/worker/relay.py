"""Makes HTTP clients and name look-ups work in a worker, by asking the host to do their work."""

from __future__ import annotations

import base64
import functools
import io
import socket
import types
from typing import Any

from .import_hooks import ImportHooks
from .link import Link


def install(link: Link, hooks: ImportHooks) -> None:
    _relay_look_ups(link)
    hooks.after("http.client", functools.partial(_relay_http_client, link))
    hooks.after("urllib3.connection", functools.partial(_relay_urllib3, link))
    for name in ("httpx", "httpx2"):
        hooks.after(name, functools.partial(_relay_httpx, link))


def _exchange(
    link: Link, target: list[Any], method: str, headers: Any, body: Any, timeout: Any
) -> io.BytesIO:
    """The response as it came, with its status line. A client follows redirects by itself."""
    encoded = link.reach_out(
        "http",
        target,
        method,
        {_text(name): _text(value) for name, value in dict(headers).items()},
        None if body is None else base64.b64encode(_bytes(body)).decode(),
        timeout if isinstance(timeout, int | float) else None,
    )
    return io.BytesIO(base64.b64decode(encoded))


def _parsed(message: io.BytesIO, method: str | None = None) -> Any:
    import http.client

    source: Any = types.SimpleNamespace(makefile=lambda _: message)
    response = http.client.HTTPResponse(source, method=method)
    response.begin()
    return response


def _relay_http_client(link: Link, client: Any) -> None:
    read_from_socket = client.HTTPConnection.getresponse

    def request(
        connection: Any, method: str, url: str, body: Any = None, headers: Any = (), **_: Any
    ) -> None:
        scheme = "https" if isinstance(connection, client.HTTPSConnection) else "http"
        target = [scheme, connection.host, connection.port, url]
        message = _exchange(link, target, method, headers, body, connection.timeout)
        connection.relayed = message, method

    def getresponse(connection: Any) -> Any:
        return read_from_socket(connection) if connection.sock else _parsed(*connection.relayed)

    client.HTTPConnection.request, client.HTTPConnection.getresponse = request, getresponse


class _RelayedSocket:
    """Stands for urllib3's socket. It collects one request, and sends it when the reply is read."""

    def __init__(self, link: Link, scheme: str, connection: Any) -> None:
        self._link, self._connection, self._scheme = link, connection, scheme
        self._sent = bytearray()

    def sendall(self, data: bytes) -> None:
        self._sent += data

    def makefile(self, _mode: str) -> io.BytesIO:
        line, _, rest = self._sent.partition(b"\r\n")
        method, path = line.decode("latin-1").split()[:2]
        # But for its first line a request has the form of a response, chunks included.
        request = _parsed(io.BytesIO(b"HTTP/1.1 200 OK\r\n" + rest))
        connection, body = self._connection, request.read() or None
        target = [self._scheme, connection.host, connection.port, path]
        return _exchange(self._link, target, method, request.headers, body, connection.timeout)

    def settimeout(self, _seconds: Any = None) -> None:
        pass

    close = settimeout


def _relay_urllib3(link: Link, module: Any) -> None:
    def connect(connection: Any) -> None:
        scheme = "https" if isinstance(connection, module.HTTPSConnection) else "http"
        # The host verifies the certificate.
        connection.sock, connection.is_verified = _RelayedSocket(link, scheme, connection), True

    module.HTTPConnection.connect = module.HTTPSConnection.connect = connect
    module.HTTPConnection.is_connected = False  # So the pool connects anew for each request.


def _relay_httpx(link: Link, httpx: Any) -> None:
    def send(request: Any, body: bytes) -> Any:
        url, timeout = request.url, request.extensions.get("timeout", {}).get("read")
        port = url.port or (443 if url.scheme == "https" else 80)
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol(f"{url} starts with neither http:// nor https://")
        target = [url.scheme, url.raw_host.decode(), port, url.raw_path.decode()]
        try:
            message = _exchange(
                link, target, request.method, request.headers, body or None, timeout
            )
        except OSError as error:
            kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ConnectError
            raise kind(str(error)) from error
        response = _parsed(message, request.method)
        return httpx.Response(
            response.status,
            headers=[(k.encode(), v.encode("latin-1")) for k, v in response.getheaders()],
            stream=httpx.ByteStream(response.read()),
        )

    async def send_in_thread(_transport: Any, request: Any) -> Any:
        import asyncio

        return await asyncio.to_thread(send, request, await request.aread())

    httpx.HTTPTransport.handle_request = lambda _, request: send(request, request.read())
    httpx.AsyncHTTPTransport.handle_async_request = send_in_thread


def _relay_look_ups(link: Link) -> None:
    def getaddrinfo(
        host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> list[Any]:
        name, service = (_text(part) if isinstance(part, bytes) else part for part in (host, port))
        query = name, service, family, type, proto, flags
        entries = link.reach_out("resolve", "getaddrinfo", *query)
        return [
            # Windows gives the kind 0, which has no name, for any kind.
            (socket.AddressFamily(family), kind and socket.SocketKind(kind), proto, name, (*at,))
            for family, kind, proto, name, at in entries
        ]

    def look_up(function: str) -> Any:
        def relayed(host: str) -> Any:
            answer = link.reach_out("resolve", function, _text(host))
            return tuple(answer) if isinstance(answer, list) else answer

        return relayed

    socket.getaddrinfo = getaddrinfo
    for name in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        setattr(socket, name, look_up(name))


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _bytes(body: Any) -> bytes:
    if hasattr(body, "read"):
        body = body.read()
    if isinstance(body, str):
        return body.encode("latin-1")
    return bytes(body) if isinstance(body, bytes | bytearray) else b"".join(map(_bytes, body))
