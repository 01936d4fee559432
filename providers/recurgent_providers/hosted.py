"""What the providers behind an SDK share: further tries, common pauses, and errors in words."""

from __future__ import annotations

import abc
import contextlib
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx2
import tenacity

from . import connections
from .base import NO_KEY, Provider, ProviderError, Reply, Request, retry_after

TRIES = 3
#: For a request among many. The pauses between them outlast a limit by the minute.
PATIENT_TRIES = 8

_FIRST_PAUSE, _LONGEST_PAUSE, _CONNECT_SECONDS = 0.5, 120, 15
_BUSY = (429, 503, 529)
_MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError),
    *(ArithmeticError, AssertionError, RuntimeError),
)
_MEANINGS = {
    401: "rejected the API key; check it",
    403: "does not let this API key do that",
    404: "does not know the model {model!r} or the address; check both",
    429: "is limiting the rate or the quota; try again later",
}


class _Stopped(BaseException):
    """Ends a request from within a read. The SDKs would take an Exception for a broken line."""


@dataclass
class _Traffic:
    """What all requests to one model have in common."""

    #: No request is sent before this time, because the service has said that it is busy.
    resume_at: float = 0
    answered: int = 0


class Hosted(Provider):
    """A provider that reaches its service through a vendor's SDK."""

    def __init__(self, sdk: Any, kind: Any, api_key: str, base_url: str | None) -> None:
        self._sdk, self._key = sdk, api_key
        # The SDK's own tries could be neither cancelled nor shared between requests.
        self.client = kind(
            api_key=api_key,
            base_url=base_url,
            max_retries=0,
            http_client=connections.client_of(sdk),
        )
        self.name = f"The server at {self.client.base_url.netloc.decode()}"
        self._traffic: dict[str, _Traffic] = {}

    @abc.abstractmethod
    def _answer(self, request: Request) -> Reply:
        """Ask in a form that the service takes. Each form is sent through `_tried`."""

    def complete(self, request: Request) -> Reply:
        try:
            return self._answer(request)
        except _Stopped as stopped:
            raise ProviderError(str(stopped), retriable=True) from None
        except (self._sdk.APIConnectionError, httpx2.TransportError) as error:
            raise self._unreachable(error, request) from error
        except self._sdk.APIStatusError as error:
            # No cause is attached: some servers quote the key, and a traceback would print it.
            raise self._rejected(error, request) from None
        except (self._sdk.APIError, *_MALFORMED) as error:
            said = f"{self.name} sent a reply that does not follow its protocol"
            raise ProviderError(f"{said}: {self.quoted(error)}", retriable=True) from None

    def quoted(self, said: object) -> str:
        """The start of what a server said. The key is masked first, as half of one is not found."""
        text, is_secret = str(said), len(self._key) > len(NO_KEY)
        return (text.replace(self._key, "[redacted]") if is_secret else text)[:500]

    def _tried(self, request: Request, send: Callable[[httpx2.Timeout], Reply]) -> Reply:
        """The reply of `send`, which is repeated after a failure that may pass."""
        traffic = self._traffic.setdefault(request.model, _Traffic())
        started, answered, failures = time.monotonic(), traffic.answered, 0

        def pause_after(state: tenacity.RetryCallState) -> float:
            nonlocal answered, failures
            response = getattr(state.outcome and state.outcome.exception(), "response", None)
            is_busy = response is not None and response.status_code in _BUSY
            # While other requests get through, a refusal does not count towards giving up.
            is_unlucky = is_busy and traffic.answered != answered
            is_recent = time.monotonic() - started < request.seconds
            answered, failures = traffic.answered, 1 if is_unlucky and is_recent else failures + 1
            seconds = retry_after(response.headers) if response is not None else None
            if seconds is None:
                seconds = _FIRST_PAUSE * 2 ** (failures - 1) * random.SystemRandom().uniform(1, 1.2)
            if is_busy and seconds <= _LONGEST_PAUSE:
                traffic.resume_at = max(traffic.resume_at, time.monotonic() + seconds)
            if failures >= (PATIENT_TRIES if is_busy and request.is_one_of_many else TRIES):
                return _LONGEST_PAUSE + 1
            return seconds

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            wait=pause_after,
            stop=lambda state: state.upcoming_sleep > _LONGEST_PAUSE,
            sleep=lambda seconds: _sleep(request, seconds),
            reraise=True,
        )
        return retrying(self._send_once, request, traffic, send)

    def _send_once(
        self, request: Request, traffic: _Traffic, send: Callable[[httpx2.Timeout], Reply]
    ) -> Reply:
        while (seconds := traffic.resume_at - time.monotonic()) > 0:
            _sleep(request, seconds)
        # A time-out is for silence, and misses a reply that drips.
        allowed = TRIES * request.seconds
        ends_at = time.monotonic() + allowed

        def check() -> None:
            _sleep(request, 0)
            if time.monotonic() > ends_at:
                raise _Stopped(
                    f"{request.model} did not finish a reply within {allowed:g} seconds. "
                    "Try again, or raise `request_timeout`."
                )

        token = connections.check.set(check)
        try:
            connect = min(request.seconds, _CONNECT_SECONDS)
            reply = send(httpx2.Timeout(request.seconds, connect=connect))
        finally:
            connections.check.reset(token)
        traffic.answered += 1
        return reply

    def _may_pass(self, error: BaseException) -> bool:
        if not isinstance(error, self._sdk.APIStatusError):
            return isinstance(error, self._sdk.APIConnectionError | httpx2.TransportError)
        # An error in the middle of a stream has the status with which the stream began.
        is_passing = error.status_code in (200, 408, 409, 429) or error.status_code >= 500
        is_unpaid = getattr(error, "code", None) == "insufficient_quota"
        is_final = error.response.headers.get("x-should-retry") == "false"
        return is_passing and not (is_unpaid or is_final)

    def _unreachable(self, error: Exception, request: Request) -> ProviderError:
        cause = error.__cause__ if isinstance(error, self._sdk.APIError) else error
        if isinstance(cause, httpx2.ReadTimeout | httpx2.WriteTimeout):
            return ProviderError(
                f"{self.name} did not answer within {request.seconds:g} seconds, in three tries. "
                "Try again, or raise `request_timeout`.",
                retriable=True,
            )
        return ProviderError(f"{self.name} cannot be reached: {cause or error}", retriable=True)

    def _rejected(self, error: Any, request: Request) -> ProviderError:
        retriable = self._may_pass(error)
        usual = "is overloaded or down; try again later" if retriable else "said no"
        meaning = _MEANINGS.get(error.status_code, usual).format(model=request.model)
        return ProviderError(f"{self.name} {meaning}. {self.quoted(error)}", retriable)


def _sleep(request: Request, seconds: float) -> None:
    if request.abandoned.wait(seconds) if seconds else request.abandoned.is_set():
        raise _Stopped("The request was cancelled.")


def whole_body(response: httpx2.Response) -> Any:
    """The JSON of a server that was asked for a stream and sent none. None for a stream."""
    if "event-stream" in response.headers.get("content-type", ""):
        return None
    with contextlib.closing(response):
        response.read()
    return dict(response.json())
