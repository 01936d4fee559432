"""The host's side of the wasm backend: starts an engine for each worker, and kills it."""

from __future__ import annotations

import importlib.util
import mimetypes
import os
import subprocess
import sys
import zoneinfo
from pathlib import Path
from typing import Any

from ....errors import ExecutionError, UsageError
from ...shared.channel import ChannelClosed, SocketChannel
from .. import granted_packages, granted_paths, temporary
from ..base import Profile, Worker, socket_pair
from . import python

INSTALL = 'Install the WebAssembly sandbox with `pip install "recurgent[wasm]"`'

#: A component that is still unusable after one more build would stay so.
_rebuilt: set[Path] = set()


def start(profile: Profile) -> Worker:
    if not python.is_installed():
        raise UsageError(f'sandbox="wasm" needs wasmtime and componentize-py. {INSTALL}.')
    from . import component

    for path in profile.grants.read + profile.grants.write:
        granted_paths.require_no_link(path)
    zone_folders = _zone_folders()
    instructions = granted_packages.locate(profile.grants.imports) | {
        "grants": tuple(profile.grants),
        "memory_mb": profile.memory_mb,
        "zone_folders": zone_folders,
        # The standard library reads its time zones and its types of files from these.
        "tables": [*zone_folders, *map(os.path.realpath, mimetypes.knownfiles)],
    }
    while True:
        built = component.path()
        # The component is native code, which an engine runs with all the user's rights.
        protected = [*profile.protected, os.path.realpath(built.parent)]
        worker, greeting = _spawn(instructions | {"component": str(built), "protected": protected})
        if "lock_down" in greeting:
            worker.lock_down = greeting["lock_down"]
            return worker
        worker.stop()
        if "unusable" not in greeting or built in _rebuilt:
            break
        _rebuilt.add(built)
        built.unlink(missing_ok=True)  # It was cut short, or built for another processor.
    [reason] = greeting.values()
    raise ExecutionError(f"The WebAssembly sandbox did not start: {reason}")


def _zone_folders() -> list[str]:
    tzdata = importlib.util.find_spec("tzdata")
    packaged = [f"{tzdata.origin}/../zoneinfo"] if tzdata else []
    return [os.path.realpath(os.path.normpath(it)) for it in (*zoneinfo.TZPATH, *packaged)]


def _spawn(instructions: dict[str, Any]) -> tuple[Worker, dict[str, str]]:
    ours, theirs = socket_pair()
    with theirs:
        # A socket cannot be a standard stream on Windows, so there it is described in a pipe.
        engine = python.start(
            "engine",
            str(os.getpid()),
            stdin=subprocess.PIPE if sys.platform == "win32" else theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        root = temporary.make_root()

        def kill() -> None:
            engine.kill()
            engine.wait()
            if engine.stdin:
                engine.stdin.close()
            temporary.remove(root)

        worker = Worker(SocketChannel.of_host(ours), kill)
        try:
            if sys.platform == "win32" and engine.stdin:
                os.write(engine.stdin.fileno(), theirs.share(engine.pid).hex().encode() + b"\n")
            theirs.close()
            worker.channel.send(instructions | {"root": root, "temporary": temporary.make(root)})
            greeting = worker.channel.receive()
        except BaseException as error:
            worker.stop()
            if isinstance(error, ChannelClosed) and engine.returncode > 0:
                raise ExecutionError(
                    f"The WebAssembly sandbox did not start: {sys.executable} ended with the "
                    f"status {engine.returncode}. Check that it can import wasmtime."
                ) from None
            raise
    return worker, greeting
