"""What agents have spent, and what a call may still spend."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from ...errors import BudgetExceededError
from ...settings import Budget

_lock = threading.Lock()


@dataclass(frozen=True)
class Usage:
    """`usd` is an estimate, and None once any request had no known price."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.model_calls + other.model_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.usd is None or other.usd is None else self.usd + other.usd,
        )


NOTHING = Usage()


class Account:
    """A running total. An agent's is also charged to the agent that made it."""

    __slots__ = ("known_usd", "parent", "usage")

    def __init__(self, parent: Account | None = None) -> None:
        self.parent = parent
        self.usage = NOTHING
        self.known_usd = 0.0


class Meter(Account):
    """The account of one call's tree, with its limits."""

    __slots__ = ("budget", "first_depth")

    def __init__(self, budget: Budget, first_depth: int = 0) -> None:
        super().__init__()
        self.budget, self.first_depth = budget, first_depth

    def admit(self, depth: int) -> None:
        if depth - self.first_depth > self.budget.depth:
            raise self._exceeded("depth", "levels of nested calls")

    def _afford_request(self, free: bool) -> None:
        if self.usage.model_calls >= self.budget.model_calls:
            raise self._exceeded("model_calls", "model requests")
        if self.usage.input_tokens + self.usage.output_tokens >= self.budget.tokens:
            raise self._exceeded("tokens", "tokens")
        if self.known_usd >= self.budget.usd and not free:
            raise self._exceeded("usd", "US dollars")

    def _exceeded(self, limit: str, unit: str) -> BudgetExceededError:
        return BudgetExceededError(
            f"The call reached its budget of {getattr(self.budget, limit):,} {unit}. "
            f"Allow more with budget=Budget({limit}=...)."
        )


def reserve_request(meters: Iterable[Meter], accounts: Iterable[Account], free: bool) -> None:
    """Check and count in one step, so that parallel requests cannot overshoot together."""
    with _lock:
        for meter in meters:
            meter._afford_request(free)
        _add(accounts, Usage(model_calls=1))


def charge(accounts: Iterable[Account], usage: Usage) -> None:
    with _lock:
        _add(accounts, usage)


def _add(accounts: Iterable[Account], usage: Usage) -> None:
    charged: set[Account] = set()
    for first in accounts:
        account: Account | None = first
        while account and account not in charged:
            charged.add(account)
            account.usage += usage
            account.known_usd += usage.usd or 0
            account = account.parent
