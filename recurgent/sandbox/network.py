"""The host's side of a program's HTTP requests and name look-ups."""

from __future__ import annotations

import base64
import json
import re
import socket
import time
import urllib.error
import urllib.request
from typing import Any

from .shared.grants import Grants, address, denied

RESPONSE_LIMIT = 64 * 2**20

_LOOK_UPS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr")
# The host frames the message and names its target, so a program cannot smuggle a second one.
_FRAMING = frozenset({"host", "content-length", "transfer-encoding", "connection", "upgrade"})


class _Request(urllib.request.Request):
    """A request to which urllib adds no content type: the program's client has chosen its own."""

    def has_header(self, header_name: str) -> bool:
        return header_name == "Content-type" or super().has_header(header_name)


def resolve(grants: Grants, function: str, host: str, *rest: Any) -> Any:
    if function not in _LOOK_UPS or not grants.allows_host(str(host), None):
        raise denied(f"look up {host}", "hosts", address(str(host), None))
    # As plain data: the answer holds enums.
    return json.loads(json.dumps(getattr(socket, function)(host, *rest)))


def prepare(
    grants: Grants, target: list[Any], method: str, headers: dict[str, str], body: str | None
) -> urllib.request.Request:
    """The request that a program asked for, if its grants allow it."""
    scheme, host, port, path = target
    place = address(host, port)
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\]):\d+", place):
        raise OSError(f"{place!r} is not a host and port")
    if not grants.allows_host(host, port):
        raise denied(f"reach {place}", "hosts", place)
    if not re.fullmatch("[A-Z]+", method) or method == "CONNECT" or path[:1] not in "/?":
        raise denied(f"send {method} {path}")
    scheme = "https" if scheme == "https" else "http"
    usual_port = 443 if scheme == "https" else 80
    authority = address(host, None if port == usual_port else port)
    return _Request(
        f"{scheme}://{authority}/{path.removeprefix('/')}",
        None if body is None else base64.b64decode(body),
        {name: value for name, value in headers.items() if name.lower() not in _FRAMING},
        method=method,
    )


def send(request: urllib.request.Request, seconds: float) -> str:
    """One exchange. A redirect goes back to the worker, whose next request is checked anew."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    deadline = time.monotonic() + seconds
    try:
        response = opener.open(request, timeout=seconds)
    except urllib.error.URLError as error:
        raise error.reason if isinstance(error.reason, OSError) else error from None
    content = bytearray()
    with response:
        while part := response.read1(2**20):
            content += part
            if len(content) > RESPONSE_LIMIT:
                raise OSError(f"the response is larger than the limit of {RESPONSE_LIMIT:,} bytes")
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
    head = [f"HTTP/1.1 {response.status} {response.reason}"]
    head += [f"{k}: {v}" for k, v in response.headers.items() if k.lower() != "transfer-encoding"]
    return base64.b64encode("\r\n".join([*head, "", ""]).encode("latin-1") + content).decode()
