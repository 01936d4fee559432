"""Requests to a service that holds rules: with its token, within its rate limit."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, cast

import httpx2
import tenacity

from recurgent_providers.base import retry_after

from ....errors import ProviderError, UsageError
from ....notices import notice
from ....storage.redaction import MASK

_TRIES, _LONGEST_PAUSE, _TIMEOUT_SECONDS = 6, 600, 60
_MOST_PAGES, _REPLY_LIMIT = 1000, 64 * 2**20
#: What reading a reply of an unexpected form raises.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class Rejected(ProviderError):
    """The service will not give this one thing, though it may give others."""


class _Setback(NamedTuple):
    """A request that failed in a way that may pass, and the pause that the service asks for."""

    trouble: str
    pause: float | None = None


class Service:
    """A client of one service, such as Notion."""

    def __init__(self, name: str, url: str, headers: dict[str, str] | None = None) -> None:
        """The token is in `<NAME>_TOKEN`, and `<NAME>_BASE_URL` replaces `url`."""
        self._name, self._variable = name, f"{name.upper()}_TOKEN"
        self._token = os.environ.get(self._variable, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise UsageError(f"Set {self._variable} to a token of {name}, with nothing around it.")
        self._url = (os.environ.get(f"{name.upper()}_BASE_URL") or url).strip().rstrip("/")
        # Redirects are not followed, so the token goes nowhere else.
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {self._token}", **(headers or {})},
            timeout=httpx2.Timeout(_TIMEOUT_SECONDS, connect=10),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._client.close()
        if isinstance(error, MALFORMED):
            raise ProviderError(f"{self._name} sent a reply of an unknown form.") from None

    def pages(
        self, fetch: Callable[[str | None], Any], following: Callable[[Any], str | None]
    ) -> Iterator[Any]:
        cursors: list[str | None] = [None]
        while True:
            yield (page := fetch(cursors[-1]))
            if not (cursor := following(page)):
                return
            if cursor in cursors or len(cursors) == _MOST_PAGES:
                raise ProviderError(f"{self._name} sends pages without end.")
            cursors.append(cursor)

    def ask(self, path: str, body: dict[str, Any] | None = None, **query: Any) -> Any:
        """GET, or POST if there is a body. Both only read, so both may be repeated."""
        query = {name: value for name, value in query.items() if value is not None}
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda reply: isinstance(reply, _Setback)),
            wait=_pause,
            stop=lambda state: (
                state.attempt_number == _TRIES or state.upcoming_sleep > _LONGEST_PAUSE
            ),
            sleep=time.sleep,
            before_sleep=self._announce_pause,
            retry_error_callback=self._give_up,
        )
        return retrying(self._ask_once, path, body, query)

    def _ask_once(self, path: str, body: dict[str, Any] | None, query: dict[str, Any]) -> Any:
        try:
            response, content = self._send(path, body, query)
        except (httpx2.ReadError, httpx2.ReadTimeout, httpx2.RemoteProtocolError) as error:
            return _Setback(f"broke off ({type(error).__name__})")
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = type(error).__name__
            raise ProviderError(f"{self._name} cannot be reached ({reason}).") from None
        if response.is_success:
            return json.loads(content)
        if response.status_code != 429 and not response.is_server_error:
            raise self._refusal(response.status_code, content)
        return _Setback(f"answered {response.status_code}", retry_after(response.headers))

    def _announce_pause(self, state: tenacity.RetryCallState) -> None:
        if state.upcoming_sleep >= 1:
            notice(f"{self._name} {_setback(state).trouble}. Waiting {state.upcoming_sleep:.0f} s.")

    def _give_up(self, state: tenacity.RetryCallState) -> None:
        pause = max(state.upcoming_sleep, 60)
        raise ProviderError(
            f"{self._name} {_setback(state).trouble}. Sync again in {pause:,.0f} s."
        )

    def _send(
        self, path: str, body: dict[str, Any] | None, query: dict[str, Any]
    ) -> tuple[httpx2.Response, bytearray]:
        method, content = "GET" if body is None else "POST", bytearray()
        with self._client.stream(method, f"{self._url}/{path}", json=body, params=query) as reply:
            for part in reply.iter_bytes():
                content += part
                if len(content) > _REPLY_LIMIT:
                    raise ProviderError(f"{self._name} sent over {_REPLY_LIMIT:,} bytes at once.")
        return reply, content

    def _refusal(self, status: int, content: bytearray) -> ProviderError:
        try:
            reply = json.loads(content)
            said = str(reply.get("errors", [reply])[0]["message"])
        except MALFORMED:
            said = "no reason given"
        said = said.replace(self._token, MASK)[:300].rstrip(".")
        advice = "" if status == 401 else ", the id, and that the token has access to it"
        kind = Rejected if status in (400, 403, 404) else ProviderError
        return kind(f"{self._name} answered {status}: {said}. Check {self._variable}{advice}.")


def _setback(state: tenacity.RetryCallState) -> _Setback:
    return cast(_Setback, state.outcome and state.outcome.result())


def _pause(state: tenacity.RetryCallState) -> float:
    asked = _setback(state).pause
    return 2.0**state.attempt_number / 4 if asked is None else asked
