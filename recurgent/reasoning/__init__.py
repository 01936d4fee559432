"""Reasoning: engines compute what has a right answer, judges read prose, and modes search."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Solution", "Step", "solve"]
_HOMES = {"Solution": "solution", "Step": "solution", "solve": "solving"}

if TYPE_CHECKING:
    from .modes.solution import Solution, Step
    from .modes.solving import solve
else:

    def __getattr__(name: str) -> Any:
        # On first use, so that an engine or the thought store loads no agent.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".modes.{_HOMES[name]}", __name__), name)
