"""Guards the descriptors that are kept between calls against a host that closes its own and ours.

A daemon closes them all, and their numbers then go to other files. To use or even to close such a
number would damage those files. One descriptor is kept here only to notice that.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

from .threads import ProcessLock

#: Counts the times that the descriptors were closed. One from an earlier era must be left alone.
era = 0
#: Each of these is called when a new era begins.
on_loss: list[Callable[[], None]] = []

_witness: tuple[int, int] | None = None
_lock = ProcessLock()


def check() -> int:
    """The present era. This comes before any use of a descriptor that has been kept."""
    global era, _witness
    if _is_intact() or os.name != "posix":
        return era
    with _lock():
        if not _is_intact():
            if _witness:
                era, _witness = era + 1, None
                for forget in on_loss:
                    forget()
            fill_standard()
            with contextlib.suppress(OSError):
                reader, writer = os.pipe()
                os.close(writer)
                _witness = reader, os.fstat(reader).st_ino
    return era


def _is_intact() -> bool:
    try:
        return _witness is not None and os.fstat(_witness[0]).st_ino == _witness[1]
    except OSError:
        return False


def fill_standard() -> None:
    """Put the null device on any of 0, 1 and 2 that is closed.

    Otherwise the next socket or log would take its number, and receive whatever is printed.
    """
    with contextlib.suppress(OSError):
        while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(descriptor, True)
        os.close(descriptor)
