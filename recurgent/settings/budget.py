"""The limits of one call's tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..pickling import pickled_as

# A budget that holds this very object has the default, while any other 5.0 was chosen. Unlike a
# flag, that survives `vars` and `dataclasses.replace`, and the value stays a plain float.
_DEFAULT_USD = float("5")


@pickled_as("budget")
@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for one top-level call and everything that it sets off."""

    model_calls: int = 50
    tokens: int = 1_000_000
    usd: float = _DEFAULT_USD
    depth: int = 10

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if isinstance(limit, bool) or not isinstance(limit, int | float) or not limit >= 0:
                raise UsageError(f"Budget({name}=) must be a number of at least 0, not {limit!r}.")

    @property
    def gives_usd(self) -> bool:
        """Whether someone chose `usd`, and so relies on it."""
        return self.usd is not _DEFAULT_USD

    def within(self, other: Budget) -> Budget:
        """The lower of each limit. If either budget gives `usd`, so does the result."""
        limits = {name: min(limit, getattr(other, name)) for name, limit in vars(self).items()}
        if self.gives_usd or other.gives_usd:
            limits["usd"] += 0.0  # The sum is a new object, and so is not the default.
        return Budget(**limits)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"gives_usd": self.gives_usd}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # A pickle of version 0.1.0 does not say whether its `usd` was chosen.
        gives_usd = saved.pop("gives_usd", saved["usd"] != _DEFAULT_USD)
        vars(self).update(saved, usd=saved["usd"] if gives_usd else _DEFAULT_USD)
