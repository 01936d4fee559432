"""Items that wait for a model side by side, and still end in the order of a loop.

Each item is an ordinary call, started early in a thread of its own. It runs until it has its
result, or until it is about to change something. Then it waits for its turn. If its result can
no longer be trusted, it runs again on the caller's thread, and its questions are answered from
its record.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import queue
import time
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from .. import threads
from ..errors import RecurgentError
from ..runtime import dispatch
from ..runtime.attempts import Attempt
from ..runtime.call import Call, Cancelled, cancellation, current
from ..runtime.overlap.early_start import EarlyStart, NotItsTurn

#: Makes the call for an item, with this answer.
Invoke = Callable[[Any, dispatch.Answer], Any]

# Items that have their result may wait behind a slow one, up to this many times `concurrency`.
_OPEN_FOR_EACH = 16
# A batch is far quicker than a thread for each item, so batches take over after this many
# items in a row have asked nothing.
_ITEMS_WITHOUT_QUESTION = 32
_LOOK_AGAIN_SECONDS, _WIND_DOWN_SECONDS = 0.05, 1


class _Signal:
    """Wakes one waiting thread. Ctrl-C can leave an `Event` locked for good, but not this."""

    def __init__(self) -> None:
        self._sent = queue.SimpleQueue[None]()

    def send(self) -> None:
        self._sent.put(None)

    def wait(self, seconds: float | None = None) -> None:
        with contextlib.suppress(queue.Empty):
            self._sent.get(timeout=seconds)


class _Item:
    """One item's call, as both its thread and the caller's see it."""

    call: Call | None = None
    value: Any = None
    error: BaseException | None = None
    has_asked = is_ready = _has_ended = False
    _again: Callable[[], Any] | None = None

    def __init__(self, item: Any, answer: dispatch.Answer, news: _Signal, era: int) -> None:
        self.item, self._answer, self._news = item, answer, news
        #: How many items had changed something when it started.
        self.era = era
        self.early = EarlyStart(self._on_request)
        self._turn, self._end = _Signal(), _Signal()

    def _on_request(self) -> None:
        self.has_asked |= self.early.is_early
        self._news.send()

    def run(self, invoke: Invoke) -> None:
        try:
            self.value, self.error = invoke(self.item, self._answer_early), None
        except BaseException as error:
            self.error = error
        finally:
            self.is_ready = self._has_ended = True
            self._end.send()
            self._news.send()

    def _answer_early(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.call:  # A deadlock in its turn has had the call made anew.
            return self._answer(call, args, kwargs)
        self.call, call.early, context = call, self.early, contextvars.copy_context()
        self._again = lambda: context.run(self._answer, call, args, kwargs)
        self._note(lambda: self._answer(call, args, kwargs))
        self.is_ready = True
        self._news.send()
        self._turn.wait()
        if self.error:
            raise self.error
        return self.value

    def _note(self, work: Callable[[], Any]) -> None:
        try:
            self.value, self.error = work(), None
        except BaseException as error:
            self.error = error

    def finish(self, era: int) -> None:
        """Let the call end. The caller's thread does this once every earlier item has ended."""
        self.early.is_early = False
        is_stale = self.early.has_read_state or self.era != era
        if (call := self.call) and self._again and (is_stale or isinstance(self.error, NotItsTurn)):
            call.start_over()
            call.attempt, call.failures = Attempt(), ()
            self._note(self._again)
        self._turn.send()
        self.wait_for_end()

    def call_off(self) -> None:
        self.early.is_called_off = True
        self._turn.send()

    def wait_for_end(self, seconds: float | None = None) -> None:
        if not self._has_ended:
            self._end.wait(seconds)


class Overlap:
    """Keeps `concurrency` items of one `map` waiting for a model."""

    def __init__(
        self, invoke: Invoke, answer: dispatch.Answer, concurrency: int, is_judge: bool
    ) -> None:
        self._invoke, self._answer, self._concurrency = invoke, answer, concurrency
        self._is_judge = is_judge
        #: Whether the next items are likely to ask, and to ask the same as in a loop.
        self.is_worthwhile = is_judge
        self._era = self._without_question = 0
        #: Set for good once a question that is asked early may not be the one that is needed.
        self._may_waste = False

    def note(self, call: Call) -> None:
        """An item, or a batch, is about to commit."""
        transaction = call.transaction
        self._may_waste |= call.internals in transaction.writes
        self._may_waste |= bool(call.early and call.record and call.record.has_unused)
        has_changed = transaction.writes or transaction.argument_changes or transaction.has_effects
        if not self._is_judge and (has_changed or call.attempt.number):
            self._era += 1

    def note_question(self) -> None:
        """An item that ran in its turn has asked a model."""
        self._without_question = 0
        self.is_worthwhile = self._is_judge or not self._may_waste

    def run(self, items: list[Any], goes_on: bool) -> Generator[tuple[Any, RecurgentError | None]]:
        """Each item's value or error, in order, for as long as it is worthwhile.

        Unless `goes_on`, nothing more is started behind an item that has failed.
        """
        waiting, opened, news = deque(items), deque[_Item](), _Signal()
        try:
            while opened or (waiting and self.is_worthwhile):
                while waiting and self._has_room(opened, goes_on):
                    item = _Item(waiting.popleft(), self._answer, news, self._era)
                    opened.append(item)  # Before it starts, so that Ctrl-C always calls it off.
                    if not threads.start(functools.partial(item.run, self._invoke)):
                        opened.pop()
                        self.is_worthwhile = False
                if opened and opened[0].is_ready:
                    yield self._finished(opened[0])
                    opened.popleft()
                elif opened:
                    news.wait(_LOOK_AGAIN_SECONDS)
                _check()
        finally:
            give_up = time.monotonic() + _WIND_DOWN_SECONDS
            for item in opened:
                item.call_off()
            for item in opened:
                item.wait_for_end(max(0, give_up - time.monotonic()))

    def _has_room(self, opened: deque[_Item], goes_on: bool) -> bool:
        if not self.is_worthwhile or len(opened) >= _OPEN_FOR_EACH * self._concurrency:
            return False
        # Requests are counted in the items' order, so that a budget pays for the first ones.
        if opened and not (opened[-1].has_asked or opened[-1].is_ready):
            return False
        has_failed = any(isinstance(item.error, RecurgentError) for item in opened)
        running = sum(not item.is_ready for item in opened)
        return running < self._concurrency and (goes_on or not has_failed)

    def _finished(self, item: _Item) -> tuple[Any, RecurgentError | None]:
        item.finish(self._era)
        self._without_question = 0 if item.has_asked else self._without_question + 1
        if self._may_waste or self._without_question >= _ITEMS_WITHOUT_QUESTION:
            self.is_worthwhile &= self._is_judge
        if item.error is None or isinstance(item.error, RecurgentError):
            return item.value, item.error
        raise item.error


def _check() -> None:
    """Raise if whoever made the `map` no longer wants it."""
    if call := current.get():
        call.check()
    elif (cancelled := cancellation.get()) and cancelled.is_set():
        raise Cancelled
