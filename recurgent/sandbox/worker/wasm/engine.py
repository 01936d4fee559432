"""The worker's calls to the engine, the process that runs it."""

from __future__ import annotations

import builtins
import errno
import marshal
from collections.abc import Callable
from typing import Any

import wit_world

from ...shared.channel import FRAME_LIMIT, FrameTooLarge, to_json

#: There is no engine while the component is built.
is_there = False


class EngineChannel:
    """The channel to the host. If the host goes, the engine ends the worker."""

    waiting: Callable[[], None]

    def send(self, message: Any) -> None:
        if len(frame := to_json(message)) > FRAME_LIMIT:
            raise FrameTooLarge(len(frame), FRAME_LIMIT)
        wit_world.send(frame.decode("latin-1"))

    def receive(self) -> Any:
        return decode(wit_world.receive())

    def close(self) -> None:
        pass

    forget = close


def decode(frame: str) -> Any:
    return marshal.loads(frame.encode("latin-1"))


def call(name: str, *arguments: Any, about: Any = None) -> Any:
    """Call a method of the engine's `System`. `about` is the file that an error should name."""
    if not is_there:
        raise FileNotFoundError(errno.ENOENT, "The component is being built", about)
    answer = decode(wit_world.system(to_json([name, *arguments]).decode("latin-1")))
    if len(answer) == 1:
        return answer[0]
    kind, details = getattr(builtins, answer[0], ValueError), answer[1]
    if not issubclass(kind, OSError):
        raise (ValueError if issubclass(kind, UnicodeError) else kind)(*details)
    # The number is set afterwards, or Python would choose the class by WASI's meaning of it.
    error: Any = kind()
    error.args = tuple(details)
    error.errno, error.strerror = details
    if about is not None:
        error.filename = about
    raise error
