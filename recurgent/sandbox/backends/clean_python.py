"""Starts a Python that has none of the host's keys, site folders or working folder on its path."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

# Recurgent's own folder leaves the path again, because a worker may read all that is on it.
_BOOTSTRAP = """
import importlib, os, sys
sys.path.append(sys.argv[1])
module = importlib.import_module(sys.argv[2])
sys.path[-1:] = filter(None, sys.argv[3].split(os.pathsep))
module.main(*sys.argv[4:])
"""
_PASSED_ON = ("TZ", "LD_LIBRARY_PATH", "PYTHONHOME")


def options(module: str, folders: Iterable[str] = ()) -> list[str]:
    """Python's options for calling the module's `main` with the words that follow them.

    `main` can import from the standard library and from `folders`.
    """
    source_root = str(Path(__file__).resolve().parents[3])
    return ["-SsP", "-X", "utf8", "-c", _BOOTSTRAP, source_root, module, os.pathsep.join(folders)]


def variables(*also: str) -> dict[str, str]:
    """The host's variables that Python itself needs, and those that are named."""
    return {name: os.environ[name] for name in (*_PASSED_ON, *also) if name in os.environ}
