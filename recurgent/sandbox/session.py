"""One job in one worker: send it, serve the program's requests, and kill it if it must stop."""

from __future__ import annotations

import contextvars
import os
import sys
import threading
from typing import Any, NamedTuple, Protocol

from ..errors import BudgetExceededError, DeniedError, RecurgentError
from ..notices import inert
from .backends.process.launcher import Profile, Worker
from .pool import pool, pool_key
from .shared.channel import ChannelClosed

#: How many of one program's requests the host serves side by side.
PARALLEL_LIMIT = 16

_BLOCKING = frozenset({"http", "resolve", "borrow"})
_SLOW = frozenset({"ask", "call"})
# These end the run on the spot, so no `except` in a program can swallow them.
_FATAL = (BudgetExceededError, DeniedError)
_REMEMBERED_ERRORS = 64


class Source(NamedTuple):
    id: str
    code: str
    entry: str | None
    called_on_self: tuple[str, ...]


class Host(Protocol):
    def serve(self, operation: str, parameters: list[Any]) -> Any:
        """Answer a request. Its parameters come from the worker, and are not to be trusted."""

    def begin(self) -> None:
        """A worker is ready, so the program's time starts now."""

    def meanwhile(self) -> None:
        """The program is running, and can have no effect before this returns."""

    def check(self) -> None:
        """Raise if the program may not go on."""


class WorkerLost(Exception):
    """The worker died, or broke the protocol."""


class Session:
    def __init__(self, profile: Profile, host: Host) -> None:
        self._profile, self._host = profile, host
        #: The errors that the program was sent, by request.
        self.errors: dict[int, Exception] = {}
        self._fatal: BaseException | None = None
        self._pending: set[threading.Thread] = set()

    def run(self, source: Source, job: dict[str, Any]) -> dict[str, Any]:
        """The worker's report."""
        key, reusable = pool_key(self._profile), False
        try:
            worker = pool.take(key, self._profile)
        except ChannelClosed:
            raise WorkerLost from None
        try:
            report = self._converse(worker, source, job)
            reusable = not (self._pending or "left_threads" in report)
        except ChannelClosed:
            # Workers die together when the template does, so the next try needs a new one.
            pool.discard(key)
            raise WorkerLost from None
        finally:
            if reusable:
                pool.give_back(key, worker)
            else:
                worker.stop()
        if "output" in report:
            sys.stderr.write(inert(str(report["output"])))
        return report

    def _converse(self, worker: Worker, source: Source, job: dict[str, Any]) -> dict[str, Any]:
        job["program"] = source.id
        if source.id not in worker.programs:
            job["source"] = source[1:]
            worker.programs.add(source.id)
        if (folder := _working_directory()) != worker.working_directory:
            job["cwd"] = worker.working_directory = folder
        channel = worker.channel
        channel.waiting = self._check
        self._host.begin()
        channel.send(job)
        self._host.meanwhile()
        while True:
            message = channel.receive()
            if type(message) is dict:
                # The last reply can reach the worker before its thread has signed off.
                for thread in tuple(self._pending):
                    thread.join(0.1)
                if self._fatal:
                    raise self._fatal
                return message
            match message:
                case ["request", int(number), bool(parallel), str(operation), list(parameters)]:
                    self._check()
                    request = worker, number, operation, parameters
                    if operation in _BLOCKING or (parallel and operation in _SLOW):
                        self._answer_aside(request)
                    else:
                        self._answer(*request)
                case _:
                    raise ChannelClosed

    def _check(self) -> None:
        if self._fatal:
            raise self._fatal
        self._host.check()

    def _answer(self, worker: Worker, number: int, operation: str, parameters: list[Any]) -> None:
        try:
            worker.channel.send([number, True, self._host.serve(operation, parameters)])
        except (*_FATAL, ChannelClosed):
            raise
        except Exception as error:
            self._check()
            self.errors[number] = error
            self.errors.pop(number - _REMEMBERED_ERRORS, None)
            worker.channel.send([number, False, _portable(error)])

    def _answer_aside(self, request: tuple[Worker, int, str, list[Any]]) -> None:
        """Answer in a thread, so that this one can keep the deadline and take more requests."""

        def answer() -> None:
            try:
                self._answer(*request)
            except BaseException as error:
                self._fatal = self._fatal or error
            finally:
                self._pending.discard(thread)

        while len(pending := tuple(self._pending)) >= PARALLEL_LIMIT:
            pending[0].join(0.01)
            self._check()
        thread = threading.Thread(target=contextvars.copy_context().run, args=[answer], daemon=True)
        self._pending.add(thread)
        thread.start()


def _working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        return "/"


def _portable(error: Exception) -> list[Any]:
    if isinstance(error, RecurgentError):
        return ["recurgent", error.error_type, [str(error), error.exception]]
    kind = next(cls for cls in type(error).__mro__ if cls.__module__ in ("builtins", "socket"))
    # An SSL error's number is not an errno, and would be rebuilt as a PermissionError.
    if isinstance(error, OSError) and error.errno and kind is type(error):
        return ["python", kind.__name__, [int(error.errno), error.strerror]]
    return ["python", kind.__name__, [str(error)]]
