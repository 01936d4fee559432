"""What agents have spent, and what a call may still spend."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn

from ...errors import BudgetExceededError, RecurgentError
from ...pickling import pickled_as
from ...settings import Budget
from ...threads import ProcessLock

_lock = ProcessLock()


@pickled_as("usage")
@dataclass(frozen=True)
class Usage:
    """The model requests, tokens and dollars that have been spent, as `recurgent.usage` gives them.

    `usd` is an estimate, and None once a request had no known price.
    """

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0

    def in_words(self) -> str:
        """The requests and their cost, in tokens where the price is unknown or nothing."""
        tokens = self.input_tokens + self.output_tokens
        parts = [f"{self.model_calls:,} request{'s' * (self.model_calls != 1)}"]
        parts += [f"${self.usd:,.4f}"] if self.usd else [f"{tokens:,} tokens"] * bool(tokens)
        return ", ".join(parts)

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.model_calls + other.model_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.usd is None or other.usd is None else self.usd + other.usd,
        )


class Account:
    """A running total. An agent's is also charged to the agent that made it."""

    parent: Account | None = None
    usage = Usage()
    known_usd = 0.0

    def __init__(self, parent: Account | None = None) -> None:
        self.parent = parent


class Meter(Account):
    """The account of one call's tree, with its limits."""

    #: For a `map`: one place for each request that may be in flight.
    places: threading.Semaphore | None = None
    #: Whether each call has a count of questions of its own, so that the total grows with them.
    counts_each_call = False
    #: How many of its requests asked for an answer, and not for a program.
    questions = 0

    def __init__(self, budget: Budget, first_depth: int = 0) -> None:
        self.budget, self.first_depth = budget, first_depth

    @classmethod
    def for_items(cls, budget: Budget, concurrency: int) -> Meter:
        """The one meter of many calls, each of which answers an item."""
        meter = cls(budget)
        meter.places = threading.Semaphore(concurrency)
        meter.counts_each_call = not budget.gives_model_calls
        return meter

    @property
    def counted_requests(self) -> int:
        return self.usage.model_calls - self.questions * self.counts_each_call


class CallBudget:
    """The limits that bind one call, and what that call itself has spent."""

    #: Made at the first model request.
    account: Account | None = None
    #: Set on the outermost call once a limit is reached, in case host code swallows the error.
    overrun: RecurgentError | None = None

    def __init__(
        self, limits: Budget, parent: CallBudget | None, depth: int, meter: Meter | None
    ) -> None:
        self._parent = parent
        #: The meter of the tree or the `map`, then one for each call with a budget of its own.
        self.meters: tuple[Meter, ...] = parent.meters if parent else (meter or Meter(limits),)
        is_item = not parent and self.meters[0].counts_each_call
        if is_item or (parent and limits != self.meters[-1].budget):
            self.meters += (Meter(limits, depth),)

    def own_account(self) -> Account:
        self.account = self.account or Account()
        return self.account

    def admit(self, depth: int) -> None:
        """Raise if a call may not be nested this deep."""
        for meter in self.meters:
            if depth - meter.first_depth > meter.budget.depth:
                self._stop_at(meter, "depth", "levels of nested calls")

    def reserve_request(self, accounts: Iterable[Account], free: bool, is_question: bool) -> None:
        """Check and count in one step, so that parallel requests cannot overshoot together."""
        with _lock():
            for meter in self.meters:
                is_counted = not (is_question and meter.counts_each_call)
                if is_counted and meter.counted_requests >= meter.budget.model_calls:
                    self._stop_at(meter, "model_calls", "model requests")
                if meter.usage.input_tokens + meter.usage.output_tokens >= meter.budget.tokens:
                    self._stop_at(meter, "tokens", "tokens")
                if meter.known_usd >= meter.budget.usd and not free:
                    self._stop_at(meter, "usd", "US dollars")
            self.meters[0].questions += is_question
            _add(accounts, Usage(model_calls=1))

    def stop(self, error: RecurgentError) -> NoReturn:
        """End the whole tree of calls with this error, whoever catches it."""
        if self._parent:
            self._parent.stop(error)
        self.overrun = error
        raise error

    def _stop_at(self, meter: Meter, limit: str, unit: str) -> NoReturn:
        self.stop(
            BudgetExceededError(
                f"The call reached its budget of {getattr(meter.budget, limit):,} {unit}. "
                f"Allow more with budget=Budget({limit}=...)."
            )
        )


def charge(accounts: Iterable[Account], usage: Usage) -> None:
    with _lock():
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
