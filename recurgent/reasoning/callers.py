"""Tells one caller's chain of thoughts and sessions from another's."""

from __future__ import annotations

import hashlib

from ..tools import context
from .fields import new_id

_THIS_PROCESS = new_id("process")


def caller_id() -> str:
    """The same for all calls of one process, or of one of its MCP clients."""
    digest = hashlib.sha256(ascii([_THIS_PROCESS, context.client()]).encode()).hexdigest()
    return f"caller-{digest[:16]}"
