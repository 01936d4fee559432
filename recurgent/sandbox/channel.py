"""Length-prefixed JSON frames between the host and a worker."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Callable
from typing import Any

FRAME_LIMIT = 128 * 2**20
_HEADER = 4

dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_loads = json.JSONDecoder().raw_decode


class ChannelClosed(Exception):
    """The other side has gone, or sent something that is not a frame."""


class FrameTooLarge(ValueError):
    pass


class Channel:
    """One end of a connection. If its socket has a timeout, `waiting` is called at each one."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._unread = b""
        self._sending = threading.Lock()
        self.waiting: Callable[[], None] = lambda: None

    def send(self, message: Any) -> None:
        body = dumps(message).encode("utf-8", "surrogatepass")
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
                except TimeoutError:
                    sent = 0
                except OSError as error:
                    raise ChannelClosed from error
                if sent == len(rest):
                    return
                rest = memoryview(rest)[sent:]
                self.waiting()

    def receive(self) -> Any:
        data = self._unread
        while len(data) < _HEADER:
            data += self._read()
        end = _HEADER + int.from_bytes(data[:_HEADER])
        if len(data) < end:
            data = self._read_until(data, end)
        self._unread = data[end:]
        try:
            return _loads(data[_HEADER:end].decode("utf-8", "surrogatepass"))[0]
        except (ValueError, RecursionError) as error:
            raise ChannelClosed from error

    def close(self) -> None:
        self._connection.close()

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
                data = self._connection.recv(65536)
            except TimeoutError:
                self.waiting()
                continue
            except OSError as error:
                raise ChannelClosed from error
            if not data:
                raise ChannelClosed
            return data
