"""Shows that a lock-down holds. It runs in a worker that has no grants and gets no program."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import socket
import sys
import threading
from collections.abc import Callable

_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def require_passing(outside: str) -> None:
    """Raise OSError unless all holds. `outside` is a folder of ours with no grant, or ""."""
    forbidden: dict[str, Callable[[], object]] = {
        "list a folder": lambda: os.listdir("/"),
        "write a file": lambda: os.mkdir(outside and os.path.join(outside, "self-test")),
        "use the network": _bind,
        "start a process": lambda: os.fork() or os._exit(0),
        "signal a process": lambda: os.kill(os.getppid(), 0),
        "read another process's variables": _read_parents_environment,
    }
    for action, attempt in forbidden.items():
        try:
            attempt()
        except OSError:
            continue
        raise OSError(f"the lock-down let its self-test {action}")
    try:
        # This module is compiled, and the template has not loaded it.
        importlib.import_module("unicodedata")
        os.urandom(1)
        threading.Thread(target=os.cpu_count).start()
    except Exception as error:
        raise OSError(f"the lock-down stops Python from working ({error})") from None


def _bind() -> None:
    with contextlib.closing(socket.socket()) as listener:
        listener.bind(("127.0.0.1", 0))


def _read_parents_environment() -> None:
    if sys.platform != "darwin":
        os.close(os.open(f"/proc/{os.getppid()}/environ", os.O_RDONLY))
        return
    name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, os.getppid())
    found, size = ctypes.create_string_buffer(2**16), ctypes.c_size_t(2**16)
    if ctypes.CDLL(None).sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0)):
        raise PermissionError
