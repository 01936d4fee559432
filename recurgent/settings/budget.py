"""The limits of one call's tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..pickling import pickled_as

# A budget that holds this very object has the default, while any other 5.0 was chosen. Unlike a
# flag, that survives `vars` and `dataclasses.replace`, and the value stays a plain float.
_DEFAULT_USD = float("5")


class _DefaultCount(int):
    """The type of the default `model_calls`. Identity cannot mark it, as small ints are shared."""


_DEFAULT_MODEL_CALLS = _DefaultCount(50)


@pickled_as("budget")
@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for one top-level call and everything that it sets off."""

    model_calls: int = _DEFAULT_MODEL_CALLS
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

    @property
    def gives_model_calls(self) -> bool:
        """Whether someone chose `model_calls`. If not, each item of a `map` brings its own."""
        return not isinstance(self.model_calls, _DefaultCount)

    def within(self, other: Budget) -> Budget:
        """The lower of each limit. A limit that either budget gives counts as given."""
        limits = {name: min(limit, getattr(other, name)) for name, limit in vars(self).items()}
        if self.gives_usd or other.gives_usd:
            limits["usd"] += 0.0  # The sum is a new object, and so is not the default.
        if self.gives_model_calls or other.gives_model_calls:
            limits["model_calls"] += 0
        return Budget(**limits)

    def __getstate__(self) -> dict[str, Any]:
        given = {"gives_usd": self.gives_usd, "gives_model_calls": self.gives_model_calls}
        return vars(self) | given | {"model_calls": self.model_calls + 0}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # A pickle of version 0.1.0 does not say which of its limits were chosen.
        gives_usd = saved.pop("gives_usd", saved["usd"] != _DEFAULT_USD)
        if not saved.pop("gives_model_calls", saved["model_calls"] != _DEFAULT_MODEL_CALLS):
            saved["model_calls"] = _DEFAULT_MODEL_CALLS
        vars(self).update(saved, usd=saved["usd"] if gives_usd else _DEFAULT_USD)
