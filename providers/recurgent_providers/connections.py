"""An HTTP client whose requests end as soon as nobody waits for them.

A blocking client cannot be interrupted from another thread, and a stalled server would keep the
thread and the socket for minutes. So each read is short, and `check` is called between reads.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import httpcore2
import httpx2

#: Half of the descriptors that macOS gives a process.
MOST_CONNECTIONS = 128

_READ_SECONDS = 0.05

#: Raises once the request of this context is to be given up. That closes its connection.
check: ContextVar[Callable[[], None]] = ContextVar("recurgent_check", default=lambda: None)


def client_of(sdk: Any) -> Any:
    """The SDK's own kind of HTTP client. Requests beyond `MOST_CONNECTIONS` wait for one."""
    limits = httpx2.Limits(max_connections=MOST_CONNECTIONS)
    return sdk.DefaultHttpxClient(event_hooks={"request": [_watch]}, limits=limits)


def _watch(request: Any) -> None:
    request.extensions["trace"] = _on_event


def _on_event(name: str, facts: dict[str, Any]) -> None:
    if name.endswith((".connect_tcp.complete", ".start_tls.complete")):
        stream = facts["return_value"]
        stream.read = functools.partial(_read_in_turns, stream.read)
    elif name.endswith(".send_request_headers.started"):
        check.get()()


def _read_in_turns(
    read: Callable[[int, float], bytes], max_bytes: int, timeout: float | None = None
) -> bytes:
    give_up = time.monotonic() + (timeout or math.inf)
    while True:
        check.get()()
        try:
            return read(max_bytes, _READ_SECONDS)
        except httpcore2.ReadTimeout:
            if time.monotonic() > give_up:
                raise
