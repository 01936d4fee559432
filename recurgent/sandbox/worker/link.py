"""A worker's connection to the host, which any of a program's threads may use."""

from __future__ import annotations

import builtins
import itertools
import socket
import threading
from typing import Any

from ...errors import error_class
from ..shared.channel import Channel
from ..shared.messages import Operation, Request


class Link:
    """Sends requests to the host, and hands each answer to the thread that asked."""

    #: The runner sets this when it starts to serve.
    channel: Channel
    main_thread: int

    def __init__(self, isolated: bool) -> None:
        self._isolated = isolated
        #: Whether the current run has asked the host for anything but state.
        self.reached_out = False
        self._numbers = itertools.count()
        self._replies: dict[int, list[Any]] = {}
        self._arrival = threading.Condition()
        self._someone_reads = False

    def request(self, operation: Operation, *parameters: Any) -> Any:
        number = next(self._numbers)
        # Inline, the threads that can be counted are the host's.
        has_threads = self._isolated and operation != "tool" and threading.active_count() > 1
        is_parallel = has_threads or threading.get_ident() != self.main_thread
        self.channel.send(Request(number, is_parallel, operation, parameters))
        succeeded, payload = self._reply(number)
        if succeeded:
            return payload
        error = _rebuild(*payload)
        # If the error escapes the program, the host raises its own original rather than this copy.
        error.host_request = number
        raise error

    def reach_out(self, operation: Operation, *parameters: Any) -> Any:
        self.reached_out = True
        return self.request(operation, *parameters)

    def _reply(self, number: int) -> list[Any]:
        """One thread at a time reads, and files what arrives for the others."""
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: number in self._replies or not self._someone_reads)
                if number in self._replies:
                    return self._replies.pop(number)
                self._someone_reads = True
            try:
                answered, *reply = self.channel.receive()
                self._replies[answered] = reply
            finally:
                with self._arrival:
                    self._someone_reads = False
                    self._arrival.notify_all()


def _rebuild(family: str, name: str, arguments: list[Any]) -> Any:
    if family == "recurgent":
        return error_class(name).like(*arguments)
    kind = getattr(builtins, name, None) or getattr(socket, name, RuntimeError)
    try:
        return kind(*arguments)
    except TypeError:
        return RuntimeError(*arguments)
