"""Builds the component that every worker starts from: CPython, with all its modules imported."""

from __future__ import annotations

import atexit
import contextlib
import errno
import functools
import hashlib
import importlib.metadata
import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import platformdirs

from ....errors import ExecutionError
from ....notices import Progress, notice
from ....project import home
from ....storage import locks
from ....storage.files import write_atomically
from ....storage.unkept import is_writable
from . import python

_PACKAGE = Path(__file__).resolve().parents[3]
_INSIDE = ("errors.py", "pickling.py", "sandbox/shared/**/*.py", "sandbox/worker/**/*.py")
_OF_SOCKETS = ("AF_", "AI_", "EAI_", "IPPROTO_", "SOCK_")
_WORLD = """
package recurgent:sandbox;
world worker {
  import send: func(frame: string);
  import receive: func() -> string;
  import system: func(call: string) -> string;
  export serve: func(instructions: string);
}
"""
# Several environments may share the cache, each with its own release of Recurgent.
_BUILDS_KEPT = 3


def path() -> Path:
    """The compiled component, which is built if no cache has it."""
    folders, name = _caches(), _name()
    for folder in folders:
        if os.path.isfile(folder / name):
            return folder / name
    target = (next(filter(is_writable, folders), None) or _passing_folder()) / name
    with Progress("Building the WebAssembly sandbox", 2) as progress:
        while not target.exists():
            with locks.attempted(target.with_name("build.lock"), 0.2) as is_ours:
                if is_ours and not target.exists():
                    _build(target, progress)
                    _prune(target.parent)
            progress.update(2 if target.exists() else 0)
    return target


def _caches() -> list[Path]:
    """The platform's cache comes first, so that a new RECURGENT_HOME needs no new build."""
    folders = [home(platformdirs.user_cache_path)]
    with contextlib.suppress(RuntimeError, FileNotFoundError):  # There is no home folder.
        folders.insert(0, platformdirs.user_cache_path("recurgent"))
    return [folder / "wasm" for folder in folders if folder.is_absolute()]


@functools.cache
def _passing_folder() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="recurgent-wasm-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


@functools.cache
def _name() -> str:
    versions = [*map(importlib.metadata.version, python.PACKAGES)]
    digest = hashlib.sha256(repr([versions, sysconfig.get_platform(), _sources()]).encode())
    return f"{digest.hexdigest()[:16]}.cwasm"


def _sources() -> dict[str, bytes]:
    """The files that the component is built from, by their path."""
    files = sorted(file for pattern in _INSIDE for file in _PACKAGE.glob(pattern))
    # A worker uses the host's numbers for errors and flags, so that none needs translating.
    host = {
        "is_windows": sys.platform == "win32",
        "errors": {name: number for name, number in vars(errno).items() if name[0] == "E"},
        "messages": {number: os.strerror(number) for number in sorted(errno.errorcode)},
        "flags": {name: flag for name, flag in vars(os).items() if name.startswith("O_")},
        "sockets": {name: n for name, n in vars(socket).items() if name.startswith(_OF_SOCKETS)},
    }
    return {
        **{f"recurgent/{it.relative_to(_PACKAGE).as_posix()}": it.read_bytes() for it in files},
        "app.py": b"from recurgent.sandbox.worker.wasm.main import WitWorld",
        "host.json": json.dumps(host, sort_keys=True).encode(),
        "world.wit": _WORLD.encode(),
    }


def _build(target: Path, progress: Progress) -> None:
    notice(f"Building the WebAssembly sandbox, once, in {target.parent}", "info")
    with tempfile.TemporaryDirectory(prefix="recurgent-build-") as name:
        folder = Path(name)
        for place, content in _sources().items():
            (folder / "source" / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / "source" / place).write_bytes(content)
        with open(folder / "output", "wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            builder = python.start("builder", name, **streams)
        try:
            while builder.poll() is None:
                progress.update(int((folder / "worker.wasm").exists()))
                time.sleep(0.1)
        finally:
            builder.kill()
            builder.wait()
        if not (folder / "worker.cwasm").exists():
            said = (folder / "output").read_text("utf-8", "replace").strip()[-2000:]
            raise ExecutionError(
                f"The WebAssembly sandbox could not be built: {said or 'its builder was killed'}. "
                "Check that memory and disk are free. The next call tries again."
            )
        write_atomically(target, (folder / "worker.cwasm").read_bytes(), 0o644)


def _prune(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows does not remove a build that is in use.
        for old in sorted(folder.glob("*.cwasm"), key=os.path.getmtime)[:-_BUILDS_KEPT]:
            old.unlink()
