"""The host's side of the process backend: starts the template, and has it fork workers."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import socket
import subprocess
import sys
from typing import Any

from .... import descriptors
from ....errors import DeniedError, ExecutionError, UsageError
from ....threads import ProcessLock
from ...shared.channel import ChannelClosed, SocketChannel
from ...shared.grants import Grants
from .. import clean_python, granted_packages, temporary
from ..base import Profile, Worker, socket_pair

_TUNING = {
    # Sets iterate in the same order in every process, which keeps programs repeatable.
    "PYTHONHASHSEED": "0",
    # Each arena and each thread reserves address space that counts against the memory cap, and
    # Arrow's own allocator reserves a gigabyte at once.
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OPENBLAS_NUM_THREADS": "1",
    **dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), str(min(os.cpu_count() or 1, 4))),
    # Otherwise polars cuts a long path short in its errors, and a denial could not name the grant.
    "POLARS_VERBOSE": "1",
}


def start(profile: Profile) -> Worker:
    if lack := lack_of_lock_down():
        raise _no_lock_down(lack)
    instructions: dict[str, Any] = {"grants": tuple(profile.grants), "memory_mb": profile.memory_mb}
    instructions["protected"] = profile.protected
    worker, greeting = _greet(instructions | granted_packages.locate(profile.grants.imports))
    if "lock_down" not in greeting:
        worker.stop()
        if "denied" in greeting:
            raise DeniedError(greeting["denied"])
        raise _no_lock_down(greeting["unavailable"])
    worker.lock_down = greeting["lock_down"]
    return worker


@functools.cache
def lack_of_lock_down() -> str | None:
    """Why the kernel cannot confine a worker here, or None if a self-test shows that it does."""
    if sys.platform not in ("linux", "darwin"):
        return f"there is no lock-down for {sys.platform}"
    trial = {"grants": tuple(Grants()), "memory_mb": 2048, "protected": (), "is_self_test": True}
    for _ in range(3):  # A single dead worker may have been killed from outside.
        with contextlib.suppress(ChannelClosed):
            worker, greeting = _greet(trial | granted_packages.locate(()))
            worker.stop()
            return greeting.get("unavailable")
    return "the lock-down kills the worker"


def _greet(instructions: dict[str, Any]) -> tuple[Worker, dict[str, str]]:
    worker, folder = _template.spawn()
    try:
        worker.channel.send(instructions | {"temporary": folder})
        return worker, worker.channel.receive()
    except BaseException:
        worker.stop()
        raise


def _no_lock_down(reason: str) -> UsageError:
    return UsageError(
        f'sandbox="process" cannot isolate programs here: {reason}. Leave the setting out, or use '
        'sandbox="wasm".'
    )


class _Template:
    """Controls the process that workers are forked from.

    The host itself is never forked: its memory holds keys, and its threads hold locks.
    """

    def __init__(self) -> None:
        self._lock = ProcessLock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._root = ""

    def spawn(self) -> tuple[Worker, str]:
        """A new worker, and its temporary folder."""
        for _ in range(3):  # The first try may only find that the template has died.
            # Each try needs new sockets: a template can die after giving the last to a worker.
            ours, theirs = socket_pair()
            with theirs, self._lock():
                if self._running and self._root and not temporary.is_intact(self._root):
                    self.shut_down()
                self._running = running = self._running or self._start()
                if pid := self._order(0, [theirs.fileno()]):
                    folder = temporary.make(self._root)
                    kill = functools.partial(self._kill, running, pid, folder)
                    return Worker(SocketChannel.of_host(ours), kill), folder
            ours.close()
        raise ExecutionError("The sandbox did not start. `recurgent doctor` may tell why.")

    def shut_down(self) -> None:
        with self._lock():
            running, self._running = self._running, None
            root = self._root
        if running:
            running[1].close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                running[0].wait(2)
            temporary.remove(root)  # The template does this too, unless it was killed.

    def disown(self) -> None:
        """In a forked child: the template is the parent's, and must end when the parent does."""
        descriptors.check()
        if self._running:
            self._running[1].close()
            self._running[0].returncode = 0
        self._running = None

    def forget(self) -> None:
        """The host has closed the descriptor of the template, which ends by itself."""
        if self._running:
            self._running[1].detach()
            self.shut_down()

    def _kill(self, running: object, pid: int, folder: str) -> None:
        with self._lock():
            if running is self._running:
                self._order(pid, [])
                temporary.remove(folder)

    def _order(self, pid: int, passed: list[int]) -> int:
        """Fork a worker onto a descriptor, or kill `pid`. Gives 0 if the template has died."""
        assert self._running
        control, answer = self._running[1], b""
        try:
            with contextlib.suppress(OSError):
                socket.send_fds(control, [pid.to_bytes(4)], passed)
                answer = control.recv(4)
        finally:
            if not answer:
                self.shut_down()
        return int.from_bytes(answer)

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket_pair()
        python = [sys.executable, "-B", *clean_python.options(f"{__package__}.template")]
        self._root = temporary.make_root()
        with theirs:
            process = subprocess.Popen(
                [*python, str(theirs.fileno()), self._root],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=_TUNING | clean_python.variables(),
                cwd="/",
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        return process, ours


_template = _Template()
atexit.register(_template.shut_down)
atexit.register(descriptors.check)  # Exit handlers run in reverse, so this one is first.
descriptors.on_loss.append(_template.forget)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_template.disown)
