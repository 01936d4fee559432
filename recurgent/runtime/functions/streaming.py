"""`recurgent.stream`: a text judge's answer as it is written."""

from __future__ import annotations

import queue
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from recurgent_providers import thinking
from recurgent_providers.structured import is_plain_text

from ... import threads
from ...errors import ProviderError, UsageError
from .. import dispatch
from ..call import Call, cancellation
from ..llm import judging
from .operations import method_of
from .plain import awaited

_WIND_DOWN_SECONDS = 1
_AFTER_QUOTATION = re.compile(r'"(?:[^"\\]|\\.)*+"\s*\S', re.DOTALL)


def stream(judge: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Stream:
    """The answer of a judge that returns text, in pieces, for `for` or for `async for`.

    The pieces add up to what the call returns. Leaving the loop early cancels the request.
    """
    internals, name = method_of(awaited(judge), "stream")
    declared, contract = internals.declaration.methods.get(name), internals.contract(name)
    if not (declared and declared.is_judge):
        raise UsageError(f"stream() takes a @recurgent.judge, and {name} is answered by a program.")
    schema = judging.expectation_of(contract).schema
    if schema.get("type") != "string":
        raise UsageError(f"stream() takes a judge that returns text, and {name} does not.")
    # Text that must meet a condition is checked before anyone sees it.
    is_free = is_plain_text(schema) and contract.deliverable in (None, str)

    def work(on_text: judging.Listener) -> Any:
        def answer(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            return judging.judge(call, args, kwargs, on_text if is_free else None)

        return dispatch.invoke(internals, name, args, kwargs, answer=answer)

    return Stream(work)


class Stream:
    """The pieces of one answer. The request is sent when the first is wanted."""

    def __init__(self, work: Callable[[judging.Listener], Any]) -> None:
        self._cancelled = threading.Event()
        # The generator does not refer to this object, so that dropping this one closes it.
        self._pieces = _pieces(work, self._cancelled)

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> str:
        return next(self._pieces)

    def __aiter__(self) -> Stream:
        return self

    async def __anext__(self) -> str:
        from .awaitable import in_thread

        try:
            piece: str | None = await in_thread(lambda: next(self._pieces, None), self._cancelled)
        except BaseException:
            self.close()
            raise
        if piece is None:
            raise StopAsyncIteration
        return piece

    def close(self) -> None:
        """Cancel the request, if it is still under way."""
        self._cancelled.set()


def _pieces(work: Callable[[judging.Listener], Any], cancelled: threading.Event) -> Iterator[str]:
    news: queue.SimpleQueue[str | BaseException | list[str]] = queue.SimpleQueue()
    has_ended, given = threading.Event(), ""

    def run() -> None:
        cancellation.set(cancelled)
        try:
            news.put([work(news.put)])
        except BaseException as error:
            news.put([given] if cancelled.is_set() else error)
        finally:
            has_ended.set()

    try:
        threads.start_or_do(run)
        while not cancelled.is_set():
            latest = news.get()
            # An abandoned request may still write after its error, which must not be passed over.
            while isinstance(latest, str) and not news.empty():
                latest = news.get()
            if isinstance(latest, BaseException):
                raise latest
            text = latest[0] if isinstance(latest, list) else _certain_part(latest)
            # A request that is tried again starts again, and may come to say the same.
            is_behind = given.startswith(text) and not isinstance(latest, list)
            if not (is_behind or text.startswith(given) or cancelled.is_set()):
                raise _started_over()
            if piece := text[len(given) :]:
                given = text
                yield piece
            if isinstance(latest, list):
                return
    finally:
        cancelled.set()
        has_ended.wait(_WIND_DOWN_SECONDS)


def _certain_part(written: str) -> str:
    """The start of the answer. A reply's thinking, outer spaces and quotes are no part of that."""
    text = thinking.without_thinking(written).strip()
    last_tag = text[text.rfind("<") :]
    if thinking.OPENING.startswith(last_tag) or thinking.CLOSING.startswith(last_tag):
        text = text.removesuffix(last_tag).rstrip()
    return "" if text.startswith('"') and not _AFTER_QUOTATION.match(text) else text


def _started_over() -> ProviderError:
    error = ProviderError(
        "The model's reply started over, so the pieces so far are not its answer. Either the "
        "connection broke, or they were thinking that the server did not mark. Ask again."
    )
    error.retriable = True
    return error
