"""Those who are told of calls: the log, telemetry, and an agent's notes and lessons."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from ..notices import notice_once
from . import masking, telemetry
from .masking.errors import mask_error

if TYPE_CHECKING:
    from .call import Call
    from .host_tools import HostTool


@dataclass(slots=True)
class CallOutcome:
    """What a call was given, and how it ended."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    value: Any
    failure: BaseException | None
    seconds: float
    #: The method, arguments and result as JSON data, shortened and masked.
    summary: dict[str, Any]
    #: The log's `exact` field, as JSON: what the summary lacks of the arguments.
    exact: str


class Observer(Protocol):
    """A listener to all of an agent's calls but those of examples. It cannot fail a call."""

    def started(self, call: Call) -> None:
        return

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        """The call has been committed, or has failed."""


class Memory(Observer, Protocol):
    """An observer that also informs the model, and may give programs tools."""

    def briefing(self, call: Call) -> str:
        """What the model should know first, or nothing."""

    def as_host_tools(self) -> Iterable[HostTool]:
        return ()


def tell_started(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    masking.open_calls[call] = masking.OpenCall(args, kwargs)
    if call.example_run:
        return
    call.observers = call.internals.observers
    if telemetry.is_on():
        call.observers = [*call.observers, telemetry.observer()]
    for observer in call.observers:
        try:
            observer.started(call)
        except Exception as error:
            _report(call, error)


def tell_ended(
    call: Call,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    value: Any,
    failure: BaseException | None,
    seconds: float,
) -> None:
    """Also adds the call to its agent's `recent_calls`, unless it failed or the agent made it."""
    opened = masking.open_calls.pop(call, None) or masking.OpenCall(args, kwargs)
    if call.example_run:
        return
    if call.transaction.argument_changes and not failure:
        args, kwargs = opened.args, opened.kwargs = _before_changes(call)
    internals, summary = call.internals, masking.summary(call, opened, value, failure)
    if failure:
        mask_error(failure, internals.redact)
    outcome = CallOutcome(args, kwargs, value, failure, seconds, summary, opened.exact)
    if failure is None and not (call.caller and call.caller.internals is internals):
        internals.recent_calls.add(call, outcome)
    for observer in call.observers:
        try:
            observer.ended(call, outcome)
        except Exception as error:
            _report(call, error)


def _before_changes(call: Call) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments as they were passed, since the program has changed them in place."""
    _, args, kwargs, *_ = call.transaction.answered
    trees = ([args], {}) if call.batch_size else (args, kwargs)
    args, kwargs = call.internals.codec.unpack_outside_call([*trees])
    return tuple(args), kwargs


def _report(call: Call, error: Exception) -> None:
    notice_once(call.internals.redact(f"a call was not remembered: {error}"))
