"""Locks between threads and processes. A thread may nest one, and a holder's death frees it."""

from __future__ import annotations

import errno
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

LOCK_SECONDS = 60

_POLL_SECONDS = 0.003
_held: set[tuple[int, int, Path]] = set()


def locked(path: Path) -> AbstractContextManager[None]:
    """Exclude everybody else who locks `path`. Raises TimeoutError."""
    return _holding(path, lambda stack: _lock_file(path, LOCK_SECONDS, stack))


@contextmanager
def attempted(path: Path) -> Iterator[bool]:
    """Lock `path` only if nobody holds it, this thread included, and say whether that was so."""
    with ExitStack() as stack:
        try:
            _lock_file(path, 0, stack)
        except TimeoutError:
            yield False
        else:
            yield True


def folder_locked(folder: Path, lock_file: Path) -> AbstractContextManager[None]:
    """Lock a folder itself, which leaves no file in it and needs no shared home.

    `lock_file` serves where folders cannot be locked: on Windows, and on some network drives.
    """

    def take(stack: ExitStack) -> None:
        if not _lock_folder(folder, stack):
            _lock_file(lock_file, LOCK_SECONDS, stack)

    return _holding(folder, take)


@contextmanager
def _holding(path: Path, take: Callable[[ExitStack], None]) -> Iterator[None]:
    holder = (os.getpid(), threading.get_ident(), path)
    with ExitStack() as stack:
        if holder not in _held:
            take(stack)
            stack.callback(_held.discard, holder)
            _held.add(holder)
        yield


def _lock_file(path: Path, seconds: float, stack: ExitStack) -> None:
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(path, timeout=seconds, poll_interval=_POLL_SECONDS))
    except Timeout:
        raise _busy(path, seconds) from None


def _lock_folder(folder: Path, stack: ExitStack) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)
        except OSError:
            return False
        else:
            # Closing alone would not free it if a forked child had inherited the descriptor.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            return True
    raise _busy(folder, LOCK_SECONDS)


def _busy(path: Path, seconds: float) -> TimeoutError:
    message = f"Another writer has held it for {seconds:g} seconds; try again"
    return TimeoutError(errno.ETIMEDOUT, message, str(path))
