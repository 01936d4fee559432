"""Whether memory was consulted lately. This runs before every edit, so it imports very little."""

from __future__ import annotations

import os
import time

from ....errors import UsageError
from .. import config, episodes
from ..root import NAMES, Root


def governing(start: str) -> Root | None:
    """The memory folder of the project around `start`, or else the user's if that allows it."""
    if (root := Root.find(start=start)).path.is_dir():
        return root
    for name in NAMES:
        if (root := Root(os.path.join("~", name))).path.is_dir():
            try:
                return root if config.load(root).discipline.global_fallback else None
            except UsageError:
                return root  # Each hook meets the fault again, and has its own answer to it.
    return None


def objection(root: Root, discipline: config.Discipline) -> str | None:
    """What is missing and how to supply it, or None if nothing is."""
    if not discipline.nudge_before_write:
        return None
    needed = [("query_issued", "recall", "Call thoth_recall about what you are going to change.")]
    if discipline.gate_require_nudge:
        advice = "Have the user run the MCP prompt thoth.nudge with your intent."
        needed.append(("nudge_invoked", "nudge", advice))
    faults, window = [], discipline.gate_window_secs
    for kind, noun, advice in needed:
        if (then := episodes.last_at(root, kind)) is None:
            faults.append(f"No {noun} is recorded. {advice}")
        elif (age := time.time() - then) > window:
            faults.append(f"The last {noun} was {age:.0f} s ago; one lasts {window} s. {advice}")
    return " ".join(faults) or None
