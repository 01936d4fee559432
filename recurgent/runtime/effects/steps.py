"""Takes a step on the host, unless an earlier attempt of the call has taken it already."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...errors import DifferentCall
from ...programs.program import digest
from ...sandbox.session import is_parallel
from ...sandbox.shared.data_trees import as_json
from ...sandbox.shared.objects import copy_of, reuse, survey
from ...sandbox.shared.wire import Codec, WireError
from ...signatures.previews import call_text, cut
from .. import masking, telemetry
from ..attempts import HTTP
from ..call import Call, running_host_code
from ..call_locks import mutex
from ..values import journal
from .outcomes import Inputs, Outcome
from .record import Record, Step, listed

if TYPE_CHECKING:
    from urllib.request import Request

# A thread may come with a new step just before another thread comes with a recorded one.
_SECONDS_FOR_OTHER_THREADS = 2


def call_on_host(
    call: Call, name: str, function: Callable[..., Any], args: Any, kwargs: Any, is_effect: bool
) -> Any:
    """The result of a tool or a real method, which may change its arguments and the state."""
    call.require_turn()
    named = _by_name(function, args, kwargs)
    journal.keep(call, survey(named.values()).objects.values())

    def work() -> Any:
        call.transaction.kept_whole = {}
        with telemetry.tool_span(call, name, named) as results:
            value = function(*args, **kwargs)
            if survey([value]).has_converted:  # A generator does its work only as it is read.
                value = reuse(value, call.internals.codec.unpack(call.internals.codec.pack(value)))
            results.append(value)
        return value

    given, names = copy_of([args, kwargs], {}), [*named][: len(args)]

    def describe() -> str:
        return call_text(name, *given, names=names, redact=masking.masker(call))

    return take(call, name, [named[key] for key in sorted(named)], work, is_effect, describe)


def _by_name(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """With the defaults, so that `charge(50)` and `charge(amount=50)` are the same step."""
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return {str(index): value for index, value in enumerate(args)} | dict(kwargs)
    defaults = {
        name: parameter.default
        for name, parameter in bound.signature.parameters.items()
        if type(parameter.default) in (str, int, float, bool, type(None))
    }
    return dict(bound.arguments) | {k: v for k, v in defaults.items() if k not in bound.arguments}


def send(call: Call, request: Request, seconds: float) -> Any:
    """The reply to an HTTP request. Even a GET may change something, so each is an effect."""
    from ...sandbox import network

    method, url = request.get_method(), request.full_url

    def describe() -> str:
        return cut(masking.masker(call)(f"{method} {url}"), 300)

    parts = [method, url, dict(request.header_items()), request.data]
    return take(call, HTTP, parts, lambda: network.send(request, seconds), True, describe)


def take(
    call: Call,
    name: str,
    arguments: list[Any],
    work: Callable[[], Any],
    is_effect: bool,
    describe: Callable[[], str] | None = None,
    acts_only_through_steps: bool = False,
) -> Any:
    """What `work` gives, or what it gave to an earlier attempt that had the same arguments.

    Work that `acts_only_through_steps` turns out to be no effect if none of those was one.
    """
    call.note_outside(is_effect, is_recorded=True)
    records = call.records()
    try:
        text = as_json([name, Codec().pack(arguments)], sort_keys=True)
    except WireError:  # They hold an agent, which a later attempt may have made anew.
        text = os.urandom(16).hex()
    describe = functools.cache(describe or (lambda: name))
    step = Step(digest(text), name, describe, is_effect, is_parallel.get(), len(text))
    if earlier := _earlier(call, step, records):
        if earlier.outcome and earlier.outcome.restore(call, arguments):
            return earlier.outcome.result()
        if earlier.is_effect:
            raise _different_call(call, f"{step.describe()} in another state", [earlier])
    with mutex:
        for record in records:
            record.add(step)
            if is_effect:
                record.outdate_reads(step)
    inputs = Inputs(call, arguments)
    value = _perform(inputs, step, work, records[0])
    step.is_effect &= inputs.has_acted or not acts_only_through_steps
    return value


def _perform(inputs: Inputs, step: Step, work: Callable[[], Any], record: Record) -> Any:
    def keep(value: Any, error: Exception | None) -> None:
        with contextlib.suppress(Exception):  # A user's object may refuse to be copied.
            outcome = Outcome(inputs, value, error)
            if outcome.is_whole and record.grow(outcome.size):
                step.outcome, step.size = outcome, step.size + outcome.size

    token = running_host_code.set((*running_host_code.get(), inputs))
    try:
        value = work()
    except Exception as error:
        if step.is_effect:  # Anything else is tried again, since it may work the next time.
            keep(None, error)
        raise
    finally:
        running_host_code.reset(token)
    # The value may be a new part of the state, and must then not be copied. An early call has
    # only asked a question, whose answer is no part of anything.
    if survey([value]).objects and not (inputs.call.early and inputs.call.early.is_early):
        state = [inputs.call.transaction.peek(*place) for place in inputs.entries]
        journal.keep(inputs.call, survey([*inputs.arguments, *state]).objects.values())
    keep(value, None)
    return value


def _earlier(call: Call, wanted: Step, records: list[Record]) -> Step | None:
    """The recorded step that answers this one. Raises if a new effect takes the place of one."""
    patience = time.monotonic() + _SECONDS_FOR_OTHER_THREADS
    while True:
        with mutex:
            for depth, record in enumerate(records):
                if step := record.match(wanted):
                    # The calls further out have it already, since it was taken within them.
                    for inner in records[: depth + 1]:
                        inner.add(step)
                    return step
            owing = [record for record in records if record.owed]
            if not (wanted.is_effect and owing):
                return None
            has_threads = wanted.is_parallel or next(iter(owing[0].owed)).is_parallel
            done = owing[-1].effects
        if not has_threads or time.monotonic() > patience:
            raise _different_call(call, wanted.describe(), done)
        time.sleep(0.01)
        call.check()


def _different_call(call: Call, wanted: str, done: list[Step]) -> DifferentCall:
    headline = f"{call.title} was stopped, because a new program made a different call"
    return DifferentCall(
        f"{headline} from the one before it: {wanted}. That call was not made. These were made, "
        f"once: {listed(done)}. If a function is safe to repeat, mark it with recurgent.read_only."
    ).headed(headline)
