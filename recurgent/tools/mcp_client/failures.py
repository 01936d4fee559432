"""The ways in which the transport, and not a tool, fails a request to an MCP server."""

from __future__ import annotations

import http


class ConnectionLost(Exception):
    """The connection failed. A request under way may or may not have arrived."""


class HttpRefusal(Exception):
    """The server, or a gateway before it, answered with a status of failure."""

    def __init__(self, status: int, retry_after: float | None) -> None:
        self.status, self.retry_after = status, retry_after
        self.is_passing = status not in (401, 403, 501)
        #: Whether the server has said that it did nothing, so that any request may be sent again.
        self.is_postponement = status == 429 or (status == 503 and retry_after is not None)
        said = f"it answered HTTP {status}"
        said += next((f" ({each.phrase})" for each in http.HTTPStatus if each == status), "")
        said += "; check `token`" * (status in (401, 403))
        super().__init__(
            said + (f"; try again in {retry_after:.0f} seconds" if retry_after else "")
        )
