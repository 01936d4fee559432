"""Ctrl-C ends a command without a traceback, wherever it strikes."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from typing import Any

_STATUS = 128 + signal.SIGINT
_was_pressed = False


def run_interruptibly(command: Callable[[], None]) -> None:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return command()  # Ctrl-C is ignored, as in a background job, or handled elsewhere.
    report = sys.unraisablehook

    def interrupt(*_: object) -> None:
        global _was_pressed
        _was_pressed = True
        raise KeyboardInterrupt

    def unraisable(event: Any) -> None:
        # Python would only print a KeyboardInterrupt that a finaliser raises, and carry on.
        if event.exc_type is KeyboardInterrupt:
            os._exit(_STATUS)
        report(event)

    sys.unraisablehook = unraisable
    try:
        try:
            signal.signal(signal.SIGINT, interrupt)
            return command()
        finally:
            die_on_interrupt()  # Python has yet to wait for threads and run its exit handlers.
    except (KeyboardInterrupt, Exception):
        # An import that is cut short can raise something else in its place.
        if not _was_pressed:
            raise
    sys.exit(_STATUS)


def raise_if_pressed() -> None:
    """This comes before a tool's error is shown, since pydantic can turn Ctrl-C into one."""
    if _was_pressed:
        raise KeyboardInterrupt


def die_on_interrupt() -> None:
    """Let Ctrl-C kill the process at once, with no clean-up. Stored files survive that."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
