"""The default sandbox: the kernel's where its self-test passes, and otherwise WebAssembly."""

from __future__ import annotations

from ...errors import UsageError
from .base import Profile, Worker
from .process import launcher as process
from .wasm import launcher as wasm
from .wasm.python import is_installed


def is_wasm(sandbox: str) -> bool:
    """Whether programs run on WebAssembly under this value of the setting."""
    return sandbox == "wasm" or (sandbox == "auto" and bool(process.lack_of_lock_down()))


def start(profile: Profile) -> Worker:
    if not is_wasm(profile.sandbox):
        return process.start(profile)
    lack = process.lack_of_lock_down()
    if not is_installed():
        raise UsageError(
            f"The kernel cannot isolate programs here: {lack}. {wasm.INSTALL}. To run them with no "
            'isolation at all, opt in with sandbox="inline" or RECURGENT_SANDBOX=inline.'
        )
    worker = wasm.start(profile)
    worker.lock_down = f"{worker.lock_down}, because {lack}"
    return worker
