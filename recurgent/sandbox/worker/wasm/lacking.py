"""What CPython on WebAssembly cannot do, with errors that name the way out."""

from __future__ import annotations

import errno
import functools
import os
import subprocess
import sys
from importlib.machinery import PathFinder
from typing import Any, NoReturn

from ...shared import data
from ...shared.grants import compiled
from ..refusals import with_causes

_NEVER = "system fork forkpty posix_spawn pipe kill killpg chmod chown symlink link utime"
_COMPILED = (".so", ".pyd")


class _Compiled(ModuleNotFoundError):
    """A module that the host has as native code."""


class CompiledModules:
    """The first finder. It tells a module that is compiled from one that is missing."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        # The libraries for data would load much source before they failed, or fail only in use.
        library = name.removeprefix(f"{data.__name__}.of_")
        if library in data.ALIASES or _is_only_compiled(name, path):
            raise _Compiled(f"No module named {library!r}", name=library)


def _is_only_compiled(name: str, path: Any) -> bool:
    # A folder of type stubs beside a compiled module would pass for a package with no origin.
    if (spec := PathFinder.find_spec(name, path)) and spec.origin:
        return False
    start = name.rpartition(".")[2] + "."
    folders = filter(os.path.isdir, sys.path if path is None else path)
    files = (file for folder in folders for file in os.listdir(folder))
    return any(file.startswith(start) and file.endswith(_COMPILED) for file in files)


def explain(error: BaseException) -> BaseException:
    """The error to report for one that ended a run. A repair would spoil a sound program."""
    for each in with_causes(error):
        name = isinstance(each, ModuleNotFoundError) and (each.name or "")
        if name and (isinstance(each, _Compiled) or name in sys.stdlib_module_names):
            return compiled(name.partition(".")[0])
    return error


def _refuse(event: str, *_: Any, **__: Any) -> NoReturn:
    sys.audit(event)  # The hook for denials names what was tried.
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))


def _refuse_libraries(_folder: Any) -> NoReturn:
    """On Windows this is a compiled package's first step."""
    package = sys._getframe(1).f_globals["__name__"]
    raise _Compiled(f"No module named {package!r}", name=package)


def install() -> None:
    if os.name == "nt":
        vars(os)["add_dll_directory"] = _refuse_libraries
    for name in _NEVER.split():
        setattr(os, name, functools.partial(_refuse, f"os.{name}"))
    subprocess.Popen.__init__ = lambda *_, **__: _refuse("subprocess.Popen")  # type: ignore[method-assign]
    os._exit = lambda status: os.abort()
