"""Lets an item of a `map` ask its questions while the items before it are still open."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


class NotItsTurn(BaseException):
    """An early call was about to do what must happen in order. No program may catch it."""


@dataclass
class EarlyStart:
    """The status that a call which has started early shares with its children.

    Until its turn comes, they may compute, read the state and ask a model. They change nothing,
    take no lock and run none of the host's code.
    """

    #: Called whenever one of them needs a model. The next item may start after the first time.
    on_request: Callable[[], None]
    is_early: bool = True
    #: The state is read without its lock, so a result that depends on it is computed again.
    has_read_state: bool = False
    is_called_off: bool = False
