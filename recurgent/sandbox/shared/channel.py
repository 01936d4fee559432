"""Carries messages between the host and a worker."""

from __future__ import annotations

import functools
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

FRAME_LIMIT = 2**30
#: The limit on what a worker sends besides raw buffers, since parsed JSON takes far more memory.
JSON_LIMIT = 128 * 2**20
#: How often a waiting host looks at the deadline.
TICK_SECONDS = 0.05

_HEADER = 4
_READ_SIZE = 65536
# A read allocates all that it asks for, which is much quicker for the sizes in Python's own pools.
_FIRST_READ_SIZE = 448
# Waking a sleeping process takes as long as a small program runs, so each end first polls for a
# quick answer. Each time that fails, as on a busy machine, it skips the polling for more waits.
_SPIN_SECONDS = 0.0002 if os.name == "posix" else 0
_MOST_SLEEPS, _SPINS_BETWEEN_LOOKS = 500, 200
# A frame with buffers is this byte, the length of its JSON, the JSON, and then the buffers.
_WITH_BUFFERS = b"\0"
# Equal buffers, as in a frame that is both changed and returned, cross once for so many uses.
_USES = 3

dumps = compact_json.encoder(ensure_ascii=False)
_dumps_without_buffers = compact_json.encoder(False, json.JSONEncoder().default)
_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


class ChannelClosed(Exception):
    """The other side has gone, or sent something that is not a frame."""


class FrameTooLarge(ValueError):
    """A message is over a limit, and was not sent."""

    def __init__(self, size: int, limit: int) -> None:
        super().__init__(
            f"{size:,} bytes cannot cross the sandbox at once; the limit is {limit:,}. "
            "Pass the data in parts, or as a granted file."
        )


class Channel(Protocol):
    """One end of a connection, for messages of plain data. Each backend chooses the transport."""

    #: Called every `TICK_SECONDS` while the host waits, so that it can raise to stop waiting.
    waiting: Callable[[], None]

    def send(self, message: Any) -> None: ...

    def receive(self) -> Any: ...

    def close(self) -> None: ...

    def forget(self) -> None:
        """Let go of a descriptor that something else has closed, and do not close it again."""


def to_marshal(message: Any) -> bytes:
    # Every Python since 3.4 reads this version, and a wasm worker's need not be the host's.
    return marshal.dumps(message, 4)


def to_json(message: Any) -> bytes:
    try:
        text = _dumps_without_buffers(message).encode("utf-8", "surrogatepass")
    except TypeError:
        return _with_buffers(message)
    if len(text) > JSON_LIMIT:
        raise FrameTooLarge(len(text), JSON_LIMIT)
    return text


def _with_buffers(message: Any) -> bytes:
    buffers: list[bytes] = []
    latest: dict[Any, tuple[bytes, int, int]] = {}
    end = 0

    def place(data: bytes) -> Any:
        nonlocal end
        key = len(data), data[:: len(data) // 64 + 1]  # A hash of it all would take too long.
        earlier, start, uses = latest.get(key, (None, 0, 0))
        if uses == _USES or earlier != data:
            start, uses, end = end, 0, end + len(data)
            buffers.append(data)
        latest[key] = data, start, uses + 1
        return {"$": "buffer", "at": [start, start + len(data)]}

    text = compact_json.encoder(False, place)(message).encode("utf-8", "surrogatepass")
    if len(text) > JSON_LIMIT:
        raise FrameTooLarge(len(text), JSON_LIMIT)
    return b"".join([_WITH_BUFFERS, len(text).to_bytes(_HEADER), text, *buffers])


def from_json(body: bytes | memoryview) -> Any:
    if body[:1] != _WITH_BUFFERS and len(body) <= JSON_LIMIT:
        return _scan(str(body, "utf-8", "surrogatepass"), 0)[0]
    size, rest = int.from_bytes(body[1 : 1 + _HEADER]), memoryview(body)[1 + _HEADER :]
    if body[:1] != _WITH_BUFFERS or size > JSON_LIMIT:
        raise ValueError("the frame is too large")
    buffers, room = rest[size:], _USES * len(rest)

    @functools.cache
    def copied(start: int, end: int) -> bytes:
        return bytes(buffers[start:end])

    def fill_in(part: dict[str, Any]) -> Any:
        nonlocal room
        match part:
            case {"$": "buffer", "at": [int(start), int(end)]}:
                if not 0 <= start <= end <= len(buffers) or (room := room - end + start) < 0:
                    raise ValueError("a buffer is out of bounds")
                return copied(start, end)
        return part

    return json.loads(str(rest[:size], "utf-8", "surrogatepass"), object_hook=fill_in)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class SocketChannel:
    """A channel of length-prefixed frames over a socket.

    A worker trusts the host, so that direction uses marshal, which is quick. The way back is JSON.
    """

    def __init__(
        self,
        connection: socket.socket,
        encode: Callable[[Any], bytes] = to_json,
        decode: Callable[[Any], Any] = from_json,
    ) -> None:
        self._connection, self._encode, self._decode = connection, encode, decode
        self._unread = b""
        self._sending = threading.Lock()
        self._sleeps_due = self._backoff = self._spins = 0
        if _SPIN_SECONDS:
            self._arrivals = select.poll()
            self._arrivals.register(connection, select.POLLIN)
        self.waiting: Callable[[], None] = lambda: None

    @classmethod
    def of_host(cls, connection: socket.socket) -> SocketChannel:
        # `settimeout` adds a poll to every read and write, but gevent's sockets heed nothing else.
        if os.name == "posix" and type(connection).__module__ == "socket":
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                tick = struct.pack("ll", 0, int(TICK_SECONDS * 1e6))
                connection.setsockopt(socket.SOL_SOCKET, option, tick)
        else:
            connection.settimeout(TICK_SECONDS)
        return cls(connection, encode=to_marshal)

    @classmethod
    def of_worker(cls, connection: socket.socket) -> SocketChannel:
        connection.setblocking(True)  # A socket that was made under gevent is not.
        return cls(connection, decode=marshal.loads)

    def send(self, message: Any) -> None:
        body = self._encode(message)
        rest: bytes | memoryview
        if (size := len(body)) > FRAME_LIMIT:
            raise FrameTooLarge(size, FRAME_LIMIT)
        if size < _READ_SIZE:
            rest, body = size.to_bytes(_HEADER) + body, b""
        else:
            rest = size.to_bytes(_HEADER)  # The body follows, since joining the two would copy it.
        with self._sending:
            while True:
                try:
                    sent = self._connection.send(rest)
                except (BlockingIOError, TimeoutError):
                    sent = 0
                except OSError as error:
                    raise ChannelClosed from error
                if sent < len(rest):
                    rest = memoryview(rest)[sent:]
                    self.waiting()
                elif body:
                    rest, body = body, b""
                else:
                    return

    def receive(self) -> Any:
        self._sleeps_due -= 1
        data: Any = self._unread or (self._read() if self._sleeps_due >= 0 else self._read_soon())
        while len(data) < _HEADER:
            data += self._read()
        end = _HEADER + int.from_bytes(data[:_HEADER])
        self._unread = data[end:]
        if len(data) < end:
            data = self._read_until(data, end)
        try:
            return self._decode(data[_HEADER:end])
        except (ValueError, RecursionError, StopIteration) as error:
            raise ChannelClosed from error

    def close(self) -> None:
        self._connection.close()

    def forget(self) -> None:
        self._connection.detach()

    def _read_soon(self) -> bytes:
        """What arrives within a moment, if anything does."""
        # On one core, polling only keeps the other end waiting. A process can be moved at any time.
        if not self._spins and not (_SPIN_SECONDS and _cores() > 1):
            self._sleeps_due = _MOST_SLEEPS
            return b""
        self._spins = (self._spins + 1) % _SPINS_BETWEEN_LOOKS
        give_up = time.perf_counter() + _SPIN_SECONDS
        while not self._arrivals.poll(0):
            os.sched_yield()
            if time.perf_counter() > give_up:
                self._sleeps_due = self._backoff = min(4 * self._backoff + 1, _MOST_SLEEPS)
                return b""
        self._backoff -= self._backoff // 8 + bool(self._backoff)
        return self._read()

    def _read_until(self, start: bytes, size: int) -> bytes | memoryview:
        if size < _READ_SIZE:
            while len(start) < size:
                start += self._read(size - len(start))
                self.waiting()  # A frame that arrives very slowly must not outlast the deadline.
            return start
        if size > _HEADER + FRAME_LIMIT:
            raise ChannelClosed
        import mmap  # A wasm worker, which uses the rest of this module, has none.

        # A mapping takes up memory only as it is filled, whatever size the other side claims.
        data, filled = memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY)), len(start)
        data[:filled] = start
        while filled < size:
            try:
                count = self._connection.recv_into(data[filled:])
            except (BlockingIOError, TimeoutError):
                count = None
            except OSError as error:
                raise ChannelClosed from error
            if count == 0:
                raise ChannelClosed
            filled += count or 0
            self.waiting()
        return data

    def _read(self, size: int = _FIRST_READ_SIZE) -> bytes:
        while True:
            try:
                data = self._connection.recv(size)
            except (BlockingIOError, TimeoutError):
                self.waiting()
                continue
            except OSError as error:
                raise ChannelClosed from error
            if not data:
                raise ChannelClosed
            return data
