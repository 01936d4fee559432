"""How open reasoning sessions, in any process, get to see tool calls."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from ..runtime import extensions
from ..settings import home

Value = TypeVar("Value")


def marks() -> Path:
    """A folder with a file for each open session, so that a call need not open their database."""
    return home(platformdirs.user_state_path) / "sessions"


def run_recorded(name: str, arguments: dict[str, Any], run: Callable[[], Value]) -> Value:
    """The result of a tool's `run`, which is recorded in every open session."""
    if not any(files for _, _, files in os.walk(marks())):
        return run()
    value: Value = extensions.load().record_tool_call(name, arguments, run)
    return value
