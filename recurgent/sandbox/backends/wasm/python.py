"""Starts the helper processes of this backend, which need wasmtime and none of the host's keys."""

from __future__ import annotations

import importlib.util
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from .. import clean_python

PACKAGES = ("wasmtime", "componentize_py")


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, PACKAGES))


def start(module: str, *arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
    """Run `main` of one of this package's modules, out of reach of Ctrl-C."""
    specs = map(importlib.util.find_spec, PACKAGES)
    folders = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    # Python needs the last three on Windows.
    variables = clean_python.variables("TMPDIR", "PATH", "SYSTEMROOT", "TEMP")
    apart: dict[str, Any]
    if sys.platform == "win32":
        # wasmtime chooses its library by this variable, which an MCP client may not pass on.
        variables["PROCESSOR_ARCHITECTURE"] = sysconfig.get_platform().removeprefix("win-").upper()
        # A virtual environment's `python.exe` only starts this one, so its pid is of no use.
        python, apart = sys._base_executable, {"creationflags": subprocess.CREATE_NO_WINDOW}  # type: ignore[attr-defined]
    else:
        python, apart = sys.executable, {"start_new_session": True}
    return subprocess.Popen(
        [python, *clean_python.options(f"{__package__}.{module}", folders), *arguments],
        env=variables,
        cwd=Path(python).anchor,  # Windows cannot remove a folder that a process stands in.
        **apart,
        **streams,
    )
