"""Sends a request to the agent's model, within the budget."""

from __future__ import annotations

import dataclasses
import math
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import recurgent_providers as providers
from recurgent_providers import Provider, Reply, Request
from recurgent_providers.base import Exchange, ToolsRefused

from ...errors import FrozenError, ProviderError, RecurgentError, UsageError
from ...notices import notice_once
from .. import telemetry
from ..call import Call
from ..masking.requests import masked_request
from . import spending
from .spending import Account, Usage

if TYPE_CHECKING:
    from ..internals import AgentInternals

#: One entry for each `forbid_model_requests` in force.
prohibitions: list[None] = []
_withholding: list[list[str]] = []

_MORE_ROOM = 2
_LOOK_AGAIN_SECONDS = 0.05
# The SDKs make this many tries. Their time-out is for silence, and misses a reply that drips.
_TRIES, _SECONDS_FOR_PAUSES = 3, 10


def is_small(internals: AgentInternals) -> bool:
    """Whether the model needs short prompts and worked examples."""
    says_so = getattr(internals.settings.provider, "small", False) is True
    return says_so or internals.service == "local"


def complete(call: Call, request: Request) -> str:
    """The whole text of a reply. One that was cut short is never used."""
    return _whole_reply(call, request).text


def draws_at_once(internals: AgentInternals) -> int:
    """How many samples one request can bring. Only a small model is asked for several."""
    return _provider(internals).draws_at_once if is_small(internals) else 1


def draw(call: Call, request: Request, count: int) -> list[str]:
    """Up to `count` replies to one request, written side by side. There is at least one."""
    if count > 1:
        _require_permission(call)
        call.last_request = masked = masked_request(call, request)
        with call.deadline.paused():
            replies = _send(call, masked, count)
        if whole := [reply.text for reply in replies if not (reply.cut_at or reply.refusal)]:
            return whole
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
    internals = call.internals
    _require_permission(call)
    call.last_request = request = masked_request(call, request)
    with call.deadline.paused():
        [reply] = _send(call, request)
        if reply.cut_at and not reply.refusal:
            # A small model that runs out of room is usually repeating itself.
            roomier = dataclasses.replace(request, room=_MORE_ROOM, sample=request.sample + 1)
            [reply] = _send(call, roomier)
    if reply.refusal:
        refusal = internals.redact(reply.refusal)
        raise ProviderError(f"{internals.model} declined to answer: {refusal}")
    if reply.cut_at:
        raise ProviderError(
            f"The reply of {internals.model} was cut off twice, last at {reply.cut_at}. "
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
        raise frozen_error(call.title, is_program=call.attempt.program is not None)
    if prohibitions and not _is_scripted(call):
        raise ProviderError(f"{call.title} needs a model, and forbid_model_requests() is in force.")
    if settings.model is None and settings.provider is None:
        advice = "choose another with RECURGENT_MODEL"
        notice_once(f"using the model {internals.model}; {advice}", "info")


def _send(call: Call, request: Request, count: int = 1) -> list[Reply]:
    internals = call.internals
    call.check()
    accounts = [call.budget.own_account(), *call.budget.meters]
    accounts += [each.internals.account for each in call.lineage()]
    # Examples are not logged, so their requests show on the line of the call that ran them.
    if call.example_run:
        owner = next(each for each in call.lineage() if not each.example_run)
        accounts.append(owner.budget.own_account())
    try:
        provider = _provider(internals)
        if request.tools and not provider.calls_tools(request.model):
            raise ToolsRefused(f"{request.model} takes no tools.")
        needs_price = _needs_price(call)
        if needs_price and not provider.knows_price(request.model):
            _stop_unpriced(call)
        call.budget.reserve_request(accounts, free=internals.service == "local")
        with telemetry.request_span(call, request) as replies:
            replies += _await(call, provider, request, count, accounts)
        if needs_price and replies[0].usd is None:
            _stop_unpriced(call)
        return replies
    except (RecurgentError, ToolsRefused):
        raise
    except Exception as error:
        known = isinstance(error, providers.ProviderError)
        message = str(error) if known else f"The provider raised {type(error).__name__}: {error}"
        failure = ProviderError(internals.redact(message))
        failure.retriable = getattr(error, "retriable", isinstance(error, OSError))
        # A traceback would print the cause, and some servers quote the key that they reject.
        raise failure from (error if str(failure) == message else None)


def _needs_price(call: Call) -> bool:
    """Whether someone gave a limit in dollars that binds this call. Scripted replies are free."""
    budgets = (each.internals.settings.budget for each in call.lineage())
    return not _is_scripted(call) and any(it.gives_usd and it.usd < math.inf for it in budgets)


def _is_scripted(call: Call) -> bool:
    return getattr(call.internals.settings.provider, "scripted", False) is True


def _stop_unpriced(call: Call) -> NoReturn:
    internals = call.internals
    instead = "Budget(tokens=...)"
    if internals.service == "custom":
        instead = f"Budget(model_calls=...), or {instead} if the provider reports tokens"
    call.budget.stop(
        UsageError(
            f"The budget gives `usd`, but the price of {internals.model} is unknown, so that "
            f"limit cannot be kept. Leave `usd` out, and limit the call with {instead}."
        )
    )


def _await(
    call: Call, provider: Provider, request: Request, count: int, accounts: list[Account]
) -> list[Reply]:
    """Send from another thread, so that Ctrl-C and cancellation need not wait for the model."""
    outcome: queue.SimpleQueue[list[Reply] | BaseException] = queue.SimpleQueue()
    abandoned, enough = threading.Event(), request.enough
    request = dataclasses.replace(request, enough=lambda text: abandoned.is_set() or enough(text))

    def send() -> None:
        try:
            replies = provider.draw(request, count) if count > 1 else [provider.complete(request)]
            for at, reply in enumerate(replies):
                read = 0 if at else reply.input_tokens  # The prompt was read once for all.
                spending.charge(accounts, Usage(0, read, reply.output_tokens, reply.usd))
            outcome.put(replies)
        except BaseException as error:
            outcome.put(error)

    threading.Thread(target=send, daemon=True).start()
    is_remote = call.internals.service not in ("local", "custom")
    started, patience = time.monotonic(), _TRIES * request.seconds + _SECONDS_FOR_PAUSES
    try:
        while True:
            try:
                result = outcome.get(timeout=_LOOK_AGAIN_SECONDS)
                break
            except queue.Empty:
                call.check()
                if is_remote and time.monotonic() - started > patience:
                    raise providers.ProviderError(
                        f"{request.model} did not finish a reply within {patience:g} seconds. "
                        "Try again, or raise `request_timeout`.",
                        retriable=True,
                    ) from None
    finally:
        abandoned.set()
    if isinstance(result, BaseException):
        raise result
    return result


def _provider(internals: AgentInternals) -> Provider:
    chosen = internals.settings.provider
    if internals.service != "custom":
        return providers.load(
            internals.service, internals.settings.base_url, internals.settings.api_key
        )
    return chosen if isinstance(chosen, Provider) else _Custom(chosen)


class _Custom(Provider):
    """Adapts a user's object with `generate_code`. Its tokens and its price are unknown."""

    def __init__(self, provider: Any) -> None:
        self._provider = provider

    def knows_price(self, model: str) -> bool:
        return False

    def complete(self, request: Request) -> Reply:
        # `generate_code` takes one prompt, so earlier turns are retold in it. A request with
        # a prefill has worked examples instead of turns, and those are left out.
        turns = () if request.prefill else request.examples
        earlier = [f"{prompt}\n\nYou replied: {reply}" for prompt, reply in turns]
        text = self._provider.generate_code(
            model=request.model,
            system_prompt=request.system,
            user_prompt="\n\n".join([*earlier, request.prompt]),
            tool_schema={"type": "string"} if request.schema is None else request.schema,
        )
        if not isinstance(text, str):
            raise ProviderError(f"generate_code() must return text, not {type(text).__name__}.")
        return Reply(text=text)
