"""An agent's earlier calls, which its programs may compute from."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .call import Call
    from .observers import CallOutcome


class RecentCalls(deque[dict[str, Any]]):
    """The successful calls that others made on one agent, oldest first."""

    def __init__(self) -> None:
        super().__init__(maxlen=50)

    def add(self, call: Call, outcome: CallOutcome) -> None:
        self.append(outcome.summary)
