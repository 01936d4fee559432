"""Gets whole replies from the agent's model, or from the cache, if the call may have them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recurgent_providers import Reply, Request
from recurgent_providers.base import Exchange, ToolsRefused

from ...errors import FrozenError, ProviderError
from ...notices import notice_once
from ..call import Call
from ..masking.requests import masked_request
from . import cache, sending

if TYPE_CHECKING:
    from ..internals import AgentInternals

#: One entry for each `forbid_model_requests` in force.
prohibitions: list[None] = []
_withholding: list[list[str]] = []

_MORE_ROOM = 2


def is_small(internals: AgentInternals) -> bool:
    """Whether the model needs short prompts and worked examples."""
    says_so = getattr(internals.settings.provider, "small", False) is True
    return says_so or internals.service == "local"


def can_overlap(internals: AgentInternals) -> bool:
    """Whether requests gain from being sent side by side, and still get the right replies."""
    is_in_order = getattr(internals.settings.provider, "replies_in_order", False) is True
    return internals.settings.concurrency > 1 and internals.service != "local" and not is_in_order


def complete(call: Call, request: Request) -> str:
    """The whole text of a reply. One that was cut short is never used."""
    return _whole_reply(call, request).text


def draws_at_once(internals: AgentInternals) -> int:
    """How many samples one request can bring. Only a small model is asked for several."""
    return sending.provider_of(internals).draws_at_once if is_small(internals) else 1


def draw(call: Call, request: Request, count: int) -> list[str]:
    """Up to `count` replies to one request, written side by side. There is at least one."""

    def ask() -> list[Reply]:
        _require_permission(call)
        return [it for it in sending.send(call, masked, count) if not (it.cut_at or it.refusal)]

    if count > 1:
        call.last_request = masked = masked_request(call, request)
        if whole := cache.replayed(call, masked, count, ask):
            return [reply.text for reply in whole]
    return [complete(call, request)]


def offer_tools(call: Call, request: Request) -> Reply | None:
    """A reply that may call `request.tools`, or None if the model has no way to call any."""
    try:
        return _whole_reply(call, request)
    except ToolsRefused:
        return None


def search_web(call: Call, request: Request) -> list[Reply]:
    """The parts of a reply for which the service searches. Each pause costs a further request."""
    parts = [_whole_reply(call, request)]
    while parts[-1].searching.is_paused:
        exchanges = tuple(Exchange(part, ()) for part in parts)
        parts.append(_whole_reply(call, dataclasses.replace(request, exchanges=exchanges)))
    return parts


def _whole_reply(call: Call, request: Request) -> Reply:
    call.last_request = masked = masked_request(call, request)
    return cache.replayed(call, masked, 1, lambda: [_new_reply(call, masked)])[0]


def _new_reply(call: Call, request: Request) -> Reply:
    internals = call.internals
    _require_permission(call)
    if request.on_text and is_small(internals):  # What has been streamed cannot be asked again.
        request = dataclasses.replace(request, room=_MORE_ROOM)
    [reply] = sending.send(call, request)
    if reply.cut_at and not (reply.refusal or request.on_text):
        # A small model that runs out of room is usually repeating itself.
        roomier = dataclasses.replace(request, room=_MORE_ROOM, sample=request.sample + 1)
        [reply] = sending.send(call, roomier)
    if reply.refusal:
        refusal = internals.redact(reply.refusal)
        raise ProviderError(f"{internals.model} declined to answer: {refusal}")
    if reply.cut_at:
        when = "at" if request.on_text else "twice, last at"
        raise ProviderError(
            f"The reply of {internals.model} was cut off {when} {reply.cut_at}. "
            "Ask for less in one method, or use a model with more room."
        )
    return reply


@contextmanager
def withheld() -> Iterator[list[str]]:
    """While this holds, no agent in any thread gets a model. Gives the calls that wanted one."""
    wanted: list[str] = []
    _withholding.append(wanted)
    try:
        yield wanted
    finally:
        _withholding.pop()


def frozen_error(title: str, is_program: bool) -> FrozenError:
    """The error for a method that asks a model whenever it runs, under `frozen=True`."""
    rewrite = ", or have the program written with asks=False, so that it does without `ask`"
    return FrozenError(
        f"{title} asks a model each time it runs, which frozen=True forbids. "
        f'Use frozen="code", which freezes only the programs{rewrite if is_program else ""}.'
    )


def _require_permission(call: Call) -> None:
    internals, settings = call.internals, call.internals.settings
    for wanted in _withholding[-1:]:
        wanted.append(call.title)
        raise FrozenError(
            f"{call.title} needs a model, and none is asked while programs are checked."
        )
    if settings.frozen is True:
        if settings.cache:
            raise FrozenError(
                f"{call.title} is frozen, and {settings.cache} has no reply of {internals.model} "
                "to this very request. Make the call once without `frozen`, with the same model."
            )
        raise frozen_error(call.title, is_program=call.attempt.program is not None)
    if prohibitions and not sending.is_scripted(call):
        raise ProviderError(f"{call.title} needs a model, and forbid_model_requests() is in force.")
    if settings.model is None and settings.provider is None:
        advice = "choose another with RECURGENT_MODEL"
        notice_once(f"using the model {internals.model}; {advice}", "info")
