"""The clean process that workers are forked from. It never runs a program itself."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import signal
import site
import socket
import sys
from pathlib import Path

from ....errors import DeniedError
from ...shared.channel import SocketChannel
from ...shared.grants import Grants
from ...worker import libraries as worker_libraries
from ...worker.databases import Databases
from ...worker.import_hooks import GrantedPackages
from ...worker.runner import ProgramRunner
from .. import temporary
from . import journals, lockdown
from .lockdown import self_test

_PRELOADED = ("csv", "math", "random", "re", "resource", "statistics", "string")
_SANDBOX_FOLDER = str(Path(__file__).resolve().parents[2])


def main(control_descriptor: str, temporary_root: str) -> None:
    """Fork and kill workers on the host's orders, until the host is gone."""
    control = socket.socket(fileno=int(control_descriptor))
    # Both are inherited from the host, which may run under gevent or leave its children unreaped.
    control.setblocking(True)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for name in _PRELOADED:
        importlib.import_module(name)
    if sys.platform == "linux":
        from .lockdown import linux  # Loaded here once, and not in each worker.

        linux.adopt_orphans()
    # Formatting a traceback reads the source of every frame, this package's included.
    libraries = [*lockdown.system_paths(), _SANDBOX_FOLDER]
    site.sethelper()  # Python started without `site`, which is what defines `help`.
    _hide_environment()
    runner = ProgramRunner()  # Making it in each worker would copy a megabyte of shared pages.
    gc.freeze()
    workers: set[int] = set()
    try:
        while True:
            order, descriptors, _, _ = socket.recv_fds(control, 4, 1)
            if not order:
                return
            pid = int.from_bytes(order)
            if descriptors:
                pid = os.fork()
                if pid == 0:
                    control.close()
                    _work(runner, descriptors[0], libraries)
                workers.add(pid)
                os.close(descriptors[0])
            elif pid in workers:
                # The parent does the killing, because the pid cannot be reused until it reaps.
                workers.remove(pid)
                _end(pid)
            control.sendall(pid.to_bytes(4))
    except ConnectionError:
        pass  # The host has ended between its order and the answer.
    finally:
        for pid in workers:
            _end(pid)
        temporary.remove(temporary_root)


def _end(pid: int) -> None:
    """Kill and reap a worker, and the helper that it may have in its process group."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(-pid, 0)


def _hide_environment() -> None:
    """Programs see no variables. Native libraries still see the few that tune them."""
    tuning = dict(os.environ)
    os.environ.clear()
    for name, value in tuning.items():
        os.putenv(name, value)


def _work(runner: ProgramRunner, descriptor: int, libraries: list[str]) -> None:
    try:
        os.dup2(0, 2)
        os.setpgid(0, 0)
        channel = SocketChannel.of_worker(socket.socket(fileno=descriptor))
        profile = channel.receive()
        grants = Grants(*map(tuple, profile["grants"]))
        libraries = [*libraries, *profile["package_paths"]]
        private = [profile["temporary"]] if profile["temporary"] else []
        helper = journals.start(grants, profile["protected"], descriptor)
        sys.stdout = sys.stderr = runner.output
        sys.path += profile["site_folders"]
        sys.meta_path.append(GrantedPackages(profile["packages"]))
        try:
            lock_down = lockdown.lock_down(
                [*libraries, *grants.read],
                [os.path.realpath(os.devnull), *grants.write, *private],
                profile["memory_mb"],
            )
            if profile.get("is_self_test"):
                self_test.require_passing(os.path.dirname(profile["temporary"]))
        except DeniedError as error:
            channel.send({"denied": str(error)})
            return
        except (OSError, ImportError) as error:
            channel.send({"unavailable": str(error)})
            return
        protected, databases = profile["protected"], Databases(grants, helper, private)
        worker_libraries.prepare(runner, grants, libraries, protected, private, databases)
        channel.send({"lock_down": lock_down})
        runner.serve(channel)
    finally:
        os._exit(0)
