"""Imports the whole standard library while the component is built. Its files are gone later."""

from __future__ import annotations

import _socket
import contextlib
import errno
import importlib
import json
import ntpath
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from . import files, local_time, tls

# The builder mounts the standard library and the sources at these places.
_FOLDERS = ("/python", "/0")
# These open a browser or a window, or run a command, when they are imported.
_LEFT_OUT = {"antigravity", "idlelib", "turtledemo", "__main__", "app", "wasm"}


def load() -> None:
    names = [*sys.builtin_module_names, *(name for top in _FOLDERS for name in _modules(top))]
    with open("/0/host.json", "rb") as file:
        host = json.load(file)
    _use_numbers_of(host)
    if host["is_windows"]:
        _use_windows_paths()
    files.install()
    local_time.install()
    sys.modules["ssl"] = tls
    _import_all(["glob", "random", "shutil"])
    system = "nt" if host["is_windows"] else os.name
    with _as_system(system):  # These two choose their behaviour when they are imported.
        _import_all(["pathlib", "tempfile"])
    _import_all(names)
    os.name = system
    _import_all(names)  # Those that make a `Path` when they are imported can only do so now.


def _modules(top: str) -> Iterator[str]:
    for folder, _, found in os.walk(top):
        for file in found:
            parts = f"{folder}/{file}".removesuffix(".py").split("/")[2:]
            if file.endswith(".py") and _LEFT_OUT.isdisjoint(parts):
                yield ".".join(parts).removesuffix(".__init__")


def _import_all(names: list[str]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for name in sorted(names):
            # A module that needs compiled code, or another system, fails in one of several ways.
            with contextlib.suppress(Exception):
                importlib.import_module(name)


@contextlib.contextmanager
def _as_system(name: str) -> Iterator[None]:
    own, os.name = os.name, name
    yield
    os.name = own


def _use_numbers_of(host: dict[str, Any]) -> None:
    vars(errno).update(host["errors"])
    vars(_socket).update(host["sockets"])
    importlib.reload(importlib.import_module("socket"))  # The builder has imported it already.
    errno.errorcode = {number: name for name, number in host["errors"].items()}
    os.strerror = lambda number: host["messages"].get(str(number), f"Unknown error {number}")
    for name in [name for name in vars(os) if name.startswith("O_")]:
        delattr(os, name)
        os.__all__.remove(name)
    vars(os).update(host["flags"])


def _use_windows_paths() -> None:
    """Paths that the host passes in, and gets back, are then spelled in its own way."""
    os.path = sys.modules["os.path"] = ntpath
    for name in ("sep", "altsep", "pathsep", "devnull"):
        setattr(os, name, getattr(ntpath, name))
