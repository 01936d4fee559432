"""Locks between threads and processes. A thread may nest one, and a holder's death frees it."""

from __future__ import annotations

import errno
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

LOCK_SECONDS = 60

_POLL_SECONDS = 0.003
_held: set[tuple[int, int, str]] = set()


def locked(path: Path) -> AbstractContextManager[None]:
    """Exclude everybody else who locks `path`. Raises TimeoutError."""
    return _holding(path, lambda stack: _lock_file(path, LOCK_SECONDS, stack))


@contextmanager
def attempted(path: Path, seconds: float = 0) -> Iterator[bool]:
    """Lock `path` only if it comes free in time, even of this thread, and say whether it did."""
    with ExitStack() as stack:
        try:
            _lock_file(path, seconds, stack)
        except TimeoutError:
            yield False
        else:
            yield True


def folder_locked(folder: Path, lock_file: Path) -> AbstractContextManager[None]:
    """Lock a folder itself, which leaves no file in it and needs no shared home.

    `lock_file` serves where folders cannot be locked: on Windows, and on some network drives.
    """

    def take(stack: ExitStack) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if not _flock(folder, os.O_RDONLY, LOCK_SECONDS, stack):
            _lock_file(lock_file, LOCK_SECONDS, stack)

    return _holding(folder, take)


@contextmanager
def _holding(path: Path, take: Callable[[ExitStack], None]) -> Iterator[None]:
    holder = (os.getpid(), threading.get_ident(), str(path))
    if holder in _held:
        yield
        return
    with ExitStack() as stack:
        take(stack)
        try:
            _held.add(holder)
            yield
        finally:
            _held.discard(holder)


def _lock_file(path: Path, seconds: float, stack: ExitStack) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
    if _flock(path, flags, seconds, stack):
        return
    # Only where the drive has no locks: Ctrl-C inside FileLock can come out as another exception.
    from filelock import FileLock, Timeout

    try:
        stack.enter_context(FileLock(path, timeout=seconds, poll_interval=_POLL_SECONDS))
    except Timeout:
        raise _busy(path, seconds) from None


def _flock(path: Path, flags: int, seconds: float, stack: ExitStack) -> bool:
    """False if the drive has no such locks, or if it is a folder on Windows."""
    if sys.platform == "win32" and path.is_dir():
        return False
    descriptor = os.open(path, flags, 0o666)
    # A finaliser, in case Ctrl-C keeps the stack from unwinding.
    close = weakref.finalize(stack, os.close, descriptor)
    close.atexit = False  # A daemon thread may still be writing.
    stack.callback(close)
    deadline, owner = time.monotonic() + seconds, os.getpid()

    def unlock() -> None:
        # Closing alone would not free it if a forked child had inherited the descriptor. That
        # child must only close it, or it would free the lock for its parent too.
        # Once the finaliser has closed the descriptor, its number may be another file's.
        if os.getpid() == owner and close.alive:
            _set_lock(descriptor, False)

    while True:
        try:
            _set_lock(descriptor, True)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise _busy(path, seconds) from None
            time.sleep(_POLL_SECONDS)
        except OSError:
            return False
        else:
            stack.callback(unlock)
            return True


def _set_lock(descriptor: int, is_held: bool) -> None:
    """Raises BlockingIOError if another holds it."""
    if sys.platform == "win32":
        import msvcrt

        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK if is_held else msvcrt.LK_UNLCK, 1)
        except PermissionError:
            raise BlockingIOError from None
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if is_held else fcntl.LOCK_UN)


def _busy(path: Path, seconds: float) -> TimeoutError:
    message = f"Another writer has held it for {seconds:g} seconds; try again"
    return TimeoutError(errno.ETIMEDOUT, message, str(path))
