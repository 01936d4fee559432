"""One job in one worker: send it, serve the program's requests, and kill it if it must stop."""

from __future__ import annotations

import contextvars
import functools
import os
import threading
import time
from typing import Any

from .. import descriptors, threads
from ..errors import BudgetExceededError, DeniedError, DifferentCall, RecurgentError
from ..notices import to_stderr
from .backends.base import Profile, Worker
from .host import Host
from .pool import pool, pool_key
from .shared.channel import TICK_SECONDS, Channel, ChannelClosed, FrameTooLarge
from .shared.messages import Job, Report, Request, Source, from_worker

#: How many of one program's requests the host serves side by side.
PARALLEL_LIMIT = 16

# These requests can block without looking at the deadline, so each gets a thread.
_BLOCKING = frozenset({"http", "resolve"})
# These requests get a thread only if the program has threads that could use the time. Otherwise a
# tool runs on the caller's thread, to which its database connection may belong.
_SLOW = frozenset({"ask", "call", "tool"})
# These errors end the run on the spot, so no `except` in a program can swallow them.
_FATAL = (BudgetExceededError, DeniedError, DifferentCall)
_REMEMBERED_ERRORS = 64

#: Whether the request that is being served, or one that led to it, runs beside others.
is_parallel = contextvars.ContextVar("recurgent_is_parallel", default=False)


class WorkerLost(Exception):
    """The worker died, or broke the protocol."""


class Session:
    """The host's side of the exchange with one worker, from the job to the report."""

    def __init__(self, host: Host) -> None:
        self._host = host
        #: The errors that the program was sent, by the number of the request.
        self.errors: dict[int | None, Exception] = {}
        self._fatal: BaseException | None = None
        #: An event for each request that a thread is serving. It is set with the answer.
        self._pending: set[threading.Event] = set()

    def run(self, source: Source, job: Job) -> Report:
        descriptors.check()
        key, reusable = pool_key(self._host.profile), False
        try:
            worker = pool.take(key, self._host.profile)
        except ChannelClosed:
            raise WorkerLost from None
        try:
            report = self._exchange(worker, source, job)
            reusable = not (self._pending or report.is_spent)
        except ChannelClosed:
            # Workers die together when the template does, so the next try needs a new one.
            pool.discard(key)
            raise WorkerLost from None
        finally:
            if reusable:
                pool.give_back(key, worker)
            else:
                worker.stop()
        if report.output:
            to_stderr(report.output)
        return report

    def _exchange(self, worker: Worker, source: Source, job: Job) -> Report:
        # The worker remembers programs and its folder, so each is sent only when it is new.
        new_source = None if source.id in worker.programs else tuple(source)
        folder = _working_directory()
        new_folder = None if folder == worker.working_directory else folder
        worker.programs.add(source.id)
        worker.working_directory = folder
        channel = worker.channel
        channel.waiting = self._check
        self._host.begin()
        channel.send((source.id, new_source, new_folder, tuple(job)))
        self._host.meanwhile()
        while isinstance(message := from_worker(channel.receive()), Request):
            self._check()
            operation = message.operation
            if operation in _BLOCKING or (message.is_parallel and operation in _SLOW):
                self._answer_in_thread(channel, message)
            else:
                self._answer(channel, message)
                if operation == "tool":  # A tool on this thread cannot be stopped at the deadline.
                    self._check()
        # The last answer can reach the worker before the thread that sent it has ended.
        for answered in tuple(self._pending):
            answered.wait(0.1)
        if self._fatal:
            raise self._fatal
        return message

    def _check(self) -> None:
        if self._fatal:
            raise self._fatal
        self._host.check()

    def _answer(self, channel: Channel, request: Request) -> None:
        number, _, operation, parameters = request
        try:
            channel.send([number, True, self._host.serve(operation, parameters)])
        except (*_FATAL, ChannelClosed):
            raise
        except Exception as error:
            self._check()
            self.errors[number] = error
            self.errors.pop(number - _REMEMBERED_ERRORS, None)
            channel.send([number, False, _portable(error)])

    def _answer_in_thread(self, channel: Channel, request: Request) -> None:
        """This thread stays free to keep the deadline and to take more requests."""

        def answer() -> None:
            try:
                is_parallel.set(request.is_parallel or is_parallel.get())
                self._answer(channel, request)
            except BaseException as error:
                self._fatal = self._fatal or error
            finally:
                self._pending.discard(answered)
                answered.set()

        while len(pending := tuple(self._pending)) >= PARALLEL_LIMIT:
            pending[0].wait(0.01)
            self._check()
        self._pending.add(answered := threading.Event())
        threads.start_or_do(answer)


def repeat(
    profile: Profile, source: Source, args: Any, kwargs: dict[str, Any], state: dict[str, Any]
) -> list[Any] | None:
    """Run a program that needs no host. Gives its result and its state, if it soon ended well."""
    reply: Any = []
    if not (worker := pool.take_idle(profile)):
        return None
    try:
        has_moved = "import" in source.code and worker.working_directory != _working_directory()
        if source.id in worker.programs and not has_moved:
            channel, reply = worker.channel, None
            channel.waiting = functools.partial(_give_up_after, time.monotonic() + TICK_SECONDS)
            channel.send([(source.id, args, kwargs, state)])
            reply = channel.receive()
    except (ChannelClosed, FrameTooLarge):
        pass
    finally:
        is_answer = type(reply) is list and len(reply) == 2 and type(reply[1]) is dict
        if is_answer or reply == []:
            pool.give_back(profile, worker)
        else:
            worker.stop()
    return reply if is_answer else None


def _give_up_after(moment: float) -> None:
    """A slow run starts again as an ordinary one, which has the deadline and can be cancelled."""
    if time.monotonic() > moment:
        raise ChannelClosed


def _working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        return "/"


def _portable(error: Exception) -> list[Any]:
    if isinstance(error, RecurgentError):
        # A program's `except ValueError` is meant for its own steps, and must not hide a refusal.
        classes = [*error.exception_classes] if error.exception else []
        return ["recurgent", error.error_type, [str(error), error.exception, classes]]
    kind = next(cls for cls in type(error).__mro__ if cls.__module__ in ("builtins", "socket"))
    # An SSL error's number is not an errno, and would be rebuilt as a PermissionError.
    if isinstance(error, OSError) and error.errno and kind is type(error):
        return ["python", kind.__name__, [int(error.errno), error.strerror]]
    return ["python", kind.__name__, [str(error)]]
