"""One writer to a folder at a time, without leaving a file in it."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...errors import UsageError
from ...storage import files

_held: set[tuple[int, int, Path]] = set()


@contextmanager
def folder_locked(folder: Path, lock_file: Path) -> Iterator[None]:
    """Locks the folder itself, so writers with different homes exclude each other too.

    `lock_file` serves where folders cannot be locked: on Windows, and on some network drives.
    """
    holder = (os.getpid(), threading.get_ident(), folder)
    if holder in _held:
        yield
        return
    with ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        if not _lock(folder, stack):
            stack.enter_context(files.locked(lock_file))
        _held.add(holder)
        stack.callback(_held.discard, holder)
        yield


def _lock(folder: Path, stack: ExitStack) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    deadline = time.monotonic() + files.LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.002)
        except OSError:
            return False
        else:
            # Closing alone would not free it if a forked child had inherited the descriptor.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            return True
    raise UsageError(f"Another writer has held {folder} for {files.LOCK_SECONDS} s. Try again.")
