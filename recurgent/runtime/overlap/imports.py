"""A fork waits for the imports of calls. Its child would wait for ever for a half-done one."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
import traceback

# This loads `logging` too. Hooks run newest first, so a fork then waits before it takes the locks
# of those two, which imports need. It also could not be loaded later, from an `atexit` handler.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

_MOST_SECONDS = 20


def acquire_between_imports(lock: threading.RLock) -> None:
    give_up = time.monotonic() + _MOST_SECONDS
    lock.acquire()
    while _another_thread_imports() and time.monotonic() < give_up:
        lock.release()
        try:
            time.sleep(0.01)
        finally:
            lock.acquire()


def _another_thread_imports() -> bool:
    """Whether Recurgent has begun an import in another thread, or is setting up a provider.

    A provider's client loads the certificates, for which OpenSSL holds a lock of its own. So does
    pydantic while it builds a model on first use, so being in it counts as an import.
    """
    innermost_frames = {*sys._current_frames().values()}
    for innermost in innermost_frames - {sys._getframe()}:
        is_in_import = False
        for frame, _ in traceback.walk_stack(innermost):
            module = str(frame.f_globals.get("__name__"))
            is_in_import |= module.startswith(("importlib._bootstrap", "pydantic"))
            if module == "recurgent_providers" or (is_in_import and module.startswith("recurgent")):
                return True
    return False
