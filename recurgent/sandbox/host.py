"""The host as a running program meets it."""

from __future__ import annotations

import abc
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ..errors import DeniedError, ProgramTimeoutError
from .backends.base import Profile
from .shared.messages import Operation

if TYPE_CHECKING:
    from urllib.request import Request


class Host(abc.ABC):
    """Answers the requests that need only grants. A subclass adds those that need an agent."""

    profile: Profile
    #: How many seconds the program may run.
    timeout: float

    @abc.abstractmethod
    def begin(self) -> None:
        """A worker is ready, so the program's time starts now."""

    def meanwhile(self) -> None:  # noqa: B027
        """The worker has its job, so work that is done now costs the call no time."""

    @abc.abstractmethod
    def check(self) -> None:
        """Raise if the program may not go on."""

    @abc.abstractmethod
    def note_outside(self, effect: bool = False) -> None:
        """The program depends on, or with `effect` changes, something beyond its state."""

    def serve(self, operation: Operation, parameters: Sequence[Any]) -> Any:
        """Answer a request. It comes from the worker, and is not to be trusted."""
        if operation not in self.handlers:
            raise DeniedError("It needs its agent's own process.")
        return self.handlers[operation](self, *parameters)

    def _effect(self) -> None:
        self.note_outside(effect=True)

    def _resolve(self, *query: Any) -> Any:
        from . import network

        self.note_outside()
        return network.resolve(self.profile.grants, *query)

    def _http(self, target: Any, method: str, headers: Any, body: Any, seconds: Any) -> str:
        from . import network

        request = network.prepare(self.profile.grants, target, method, headers, body)
        # The request may outlast the deadline a little, so that the caller hears of the deadline.
        limit = self.timeout + 1
        return self.send(request, min(seconds or limit, limit))

    @abc.abstractmethod
    def send(self, request: Request, seconds: float) -> str:
        """The reply to a request that the grants allow."""

    handlers: ClassVar[Mapping[Operation, Callable[..., Any]]] = {
        "effect": _effect,
        "resolve": _resolve,
        "http": _http,
    }


@dataclass
class BareHost(Host):
    """A host with no agent behind it, which has only the grants and the time limit."""

    profile: Profile
    timeout: float
    has_effects: bool = False

    def begin(self) -> None:
        self._deadline = time.monotonic() + self.timeout

    def check(self) -> None:
        if time.monotonic() > self._deadline:
            raise ProgramTimeoutError(f"It was stopped after {self.timeout:g} seconds.")

    def note_outside(self, effect: bool = False) -> None:
        self.has_effects |= effect

    def send(self, request: Request, seconds: float) -> str:
        from . import network

        self.has_effects = True
        return network.send(request, seconds)
