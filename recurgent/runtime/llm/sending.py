"""Sends one request to the agent's provider, within the budget."""

from __future__ import annotations

import contextvars
import dataclasses
import math
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NoReturn

import recurgent_providers as providers
from recurgent_providers import Provider, Reply, Request
from recurgent_providers.base import CODE_SCHEMA, ToolsRefused, is_exit_handler
from recurgent_providers.thinking import without_thinking

from ... import descriptors, threads
from ...errors import ProviderError, RecurgentError, UsageError
from .. import telemetry
from ..call import Call
from . import spending
from .spending import Account, Usage

if TYPE_CHECKING:
    from ..internals import AgentInternals

_LOOK_AGAIN_SECONDS = 0.05

descriptors.on_loss.append(providers.forget_connections)


@contextmanager
def taking(places: threading.Semaphore, call: Call) -> Iterator[None]:
    """Hold one of the places. The wait for it costs the call no time, and can be cancelled."""
    if not places.acquire(blocking=False):
        if call.early:
            call.early.on_request()
        with call.deadline.paused():
            while not places.acquire(timeout=_LOOK_AGAIN_SECONDS):
                call.check()
    try:
        yield
    finally:
        places.release()


def send(call: Call, request: Request, count: int = 1) -> list[Reply]:
    internals = call.internals
    call.check()
    accounts = [call.budget.own_account(), *call.budget.meters]
    accounts += [each.internals.account for each in call.lineage()]
    # Examples are not logged, so their requests show on the line of the call that ran them.
    if call.example_run:
        owner = next(each for each in call.lineage() if not each.example_run)
        accounts.append(owner.budget.own_account())
    try:
        provider = provider_of(internals)
        if request.tools and not provider.calls_tools(request.model):
            raise ToolsRefused(f"{request.model} takes no tools.")
        needs_price = _needs_price(call)
        if needs_price and not provider.knows_price(request.model):
            _stop_unpriced(call)
        places = call.budget.meters[0].places
        with call.deadline.paused(), taking(places, call) if places else nullcontext():
            is_question = request.schema != CODE_SCHEMA and not request.prefill
            call.budget.reserve_request(accounts, internals.service == "local", is_question)
            if call.early:
                call.early.on_request()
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
    return not is_scripted(call) and any(it.gives_usd and it.usd < math.inf for it in budgets)


def is_scripted(call: Call) -> bool:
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
    request = dataclasses.replace(
        request,
        enough=lambda text: abandoned.is_set() or enough(text),
        abandoned=abandoned,
        is_one_of_many=call.budget.meters[0].places is not None,
    )

    def exchange() -> None:
        try:
            replies = provider.draw(request, count) if count > 1 else [provider.complete(request)]
            for at, reply in enumerate(replies):
                read = 0 if at else reply.input_tokens  # The prompt was read once for all.
                spending.charge(accounts, Usage(0, read, reply.output_tokens, reply.usd))
            outcome.put(replies)
        except BaseException as error:
            outcome.put(error)

    try:
        # A provider that calls an agent makes a call of its own, and no part of this one.
        if is_exit_handler():  # The embedded model serves no other thread by then.
            contextvars.Context().run(exchange)
        else:
            contextvars.Context().run(threads.start_or_do, exchange)
        while True:
            try:
                result = outcome.get(timeout=_LOOK_AGAIN_SECONDS)
                break
            except queue.Empty:
                call.check()
    finally:
        abandoned.set()
    if isinstance(result, BaseException):
        raise result
    # A service's provider has dropped the thinking, and a second pass could cut the answer itself.
    if call.internals.service not in ("custom", "local"):
        return result
    return [dataclasses.replace(reply, text=without_thinking(reply.text)) for reply in result]


def provider_of(internals: AgentInternals) -> Provider:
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
