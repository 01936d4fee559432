"""Carries messages between the host and a worker."""

from __future__ import annotations

import json
import marshal
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

from . import compact_json

FRAME_LIMIT = 128 * 2**20
#: How often a waiting host looks at the deadline.
TICK_SECONDS = 0.05

_HEADER = 4
_READ_SIZE = 65536
# Waking a sleeping process takes as long as a small program runs, so each end first polls for a
# quick answer. Each time that fails, as on a busy machine, it skips the polling for more waits.
_SPIN_SECONDS = 0.0002 if os.name == "posix" and (os.cpu_count() or 1) > 1 else 0
_MOST_SLEEPS = 500

dumps = compact_json.encoder(ensure_ascii=False)
_loads = json.JSONDecoder().raw_decode


class ChannelClosed(Exception):
    """The other side has gone, or sent something that is not a frame."""


class FrameTooLarge(ValueError):
    """A message is over `FRAME_LIMIT`, and was not sent."""


class Channel(Protocol):
    """One end of a connection, for messages of plain data. Each backend chooses the transport."""

    #: Called every `TICK_SECONDS` while the host waits, so that it can raise to stop waiting.
    waiting: Callable[[], None]

    def send(self, message: Any) -> None: ...

    def receive(self) -> Any: ...

    def close(self) -> None: ...


def _to_json(message: Any) -> bytes:
    return dumps(message).encode("utf-8", "surrogatepass")


def _from_json(body: bytes) -> Any:
    return _loads(body.decode("utf-8", "surrogatepass"))[0]


class SocketChannel:
    """A channel of length-prefixed frames over a socket, to a worker on the host's own Python.

    A worker trusts the host, so that direction uses marshal, which is quick. The way back is JSON.
    """

    def __init__(
        self,
        connection: socket.socket,
        encode: Callable[[Any], bytes] = _to_json,
        decode: Callable[[bytes], Any] = _from_json,
    ) -> None:
        self._connection, self._encode, self._decode = connection, encode, decode
        self._unread = b""
        self._sending = threading.Lock()
        self._sleeps_due = self._backoff = 0
        if _SPIN_SECONDS:
            self._arrivals = select.poll()
            self._arrivals.register(connection, select.POLLIN)
        self.waiting: Callable[[], None] = lambda: None

    @classmethod
    def of_host(cls, connection: socket.socket) -> SocketChannel:
        if os.name == "posix":  # `settimeout` would add a poll to every read and write.
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                tick = struct.pack("ll", 0, int(TICK_SECONDS * 1e6))
                connection.setsockopt(socket.SOL_SOCKET, option, tick)
        else:
            connection.settimeout(TICK_SECONDS)
        return cls(connection, encode=marshal.dumps)

    @classmethod
    def of_worker(cls, connection: socket.socket) -> SocketChannel:
        return cls(connection, decode=marshal.loads)

    def send(self, message: Any) -> None:
        body = self._encode(message)
        if len(body) > FRAME_LIMIT:
            raise FrameTooLarge(
                f"{len(body):,} bytes cannot cross the sandbox at once; the limit is "
                f"{FRAME_LIMIT:,}. Pass the data in parts, or as a granted file."
            )
        rest: bytes | memoryview = len(body).to_bytes(_HEADER) + body
        with self._sending:
            while True:
                try:
                    sent = self._connection.send(rest)
                except (BlockingIOError, TimeoutError):
                    sent = 0
                except OSError as error:
                    raise ChannelClosed from error
                if sent == len(rest):
                    return
                rest = memoryview(rest)[sent:]
                self.waiting()

    def receive(self) -> Any:
        data = self._unread or self._read_soon()
        while len(data) < _HEADER:
            data += self._read()
        end = _HEADER + int.from_bytes(data[:_HEADER])
        if len(data) < end:
            data = self._read_until(data, end)
        self._unread = data[end:]
        try:
            return self._decode(data[_HEADER:end])
        except (ValueError, RecursionError) as error:
            raise ChannelClosed from error

    def close(self) -> None:
        self._connection.close()

    def _read_soon(self) -> bytes:
        """What arrives within a moment, if anything does."""
        if self._sleeps_due or not _SPIN_SECONDS:
            self._sleeps_due -= 1
            return b""
        give_up = time.perf_counter() + _SPIN_SECONDS
        while not self._arrivals.poll(0):
            os.sched_yield()
            if time.perf_counter() > give_up:
                self._sleeps_due = self._backoff = min(4 * self._backoff + 1, _MOST_SLEEPS)
                return b""
        self._backoff -= self._backoff // 8 + bool(self._backoff)
        return self._read()

    def _read_until(self, start: bytes, size: int) -> bytes:
        if size > _HEADER + FRAME_LIMIT:
            raise ChannelClosed
        data = bytearray(start)
        while len(data) < size:
            data += self._read()
            self.waiting()
        return bytes(data)

    def _read(self) -> bytes:
        while True:
            try:
                data = self._connection.recv(_READ_SIZE)
            except (BlockingIOError, TimeoutError):
                self.waiting()
                continue
            except OSError as error:
                raise ChannelClosed from error
            if not data:
                raise ChannelClosed
            return data
