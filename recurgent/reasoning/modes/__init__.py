"""Ways of searching for an answer. Each is an agent that delegates to a few kinds of judge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .solution import Solution


def develop(
    content: str, mode: str, *, key_points: Sequence[str] = (), challenge: bool = False
) -> Solution:
    """Carry a thought to a conclusion. A weak one is challenged and redone, once."""
    from .solving import develop

    return develop(content, mode, key_points, challenge)
