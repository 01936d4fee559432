"""Workers that are threads of the host, and so have no isolation."""

from __future__ import annotations

import threading

from ...notices import notice_once
from ..shared.channel import SocketChannel
from .base import Profile, Worker, socket_pair


def start(profile: Profile) -> Worker:
    import ctypes

    from ..worker.runner import ProgramRunner, Stopped

    notice_once(
        'sandbox="inline" gives no isolation: programs run in this process with all its rights, '
        "and grants and the memory cap do not hold."
    )
    ours, theirs = socket_pair()
    runner = ProgramRunner(isolated=False)
    thread = threading.Thread(
        target=runner.serve, args=[SocketChannel.of_worker(theirs)], daemon=True
    )
    thread.start()

    def interrupt() -> None:
        if thread.is_alive():
            ident, stop = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stopped)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, stop)

    return Worker(SocketChannel.of_host(ours), interrupt)
