"""Lets a person confirm a program for a changed declaration, in a model's place."""

from __future__ import annotations

from typing import Any

from ..errors import ProviderError, UsageError
from ..runtime import approval
from . import building
from .catalog import Listing, listings
from .checking.subject import UNOBSERVED, Subject
from .declarations import Loaded, agents_for


class _Keeper:
    """Answers as a model does that keeps the program which it is shown."""

    #: No request leaves the process, so `forbid_model_requests` lets it answer.
    scripted = True

    def __init__(self, stored: list[Listing]) -> None:
        self._codes = [each.stored.program.code for each in stored]

    def generate_code(
        self, model: str, system_prompt: str, user_prompt: str, tool_schema: Any
    ) -> str:
        for code in self._codes:
            if code.strip() in user_prompt:
                return code
        raise ProviderError("an example needs a model. Run `recurgent programs build`.")


def keep(loaded: Loaded, method: str | None, overrides: dict[str, Any]) -> list[Listing]:
    """The method's programs, once they are confirmed for its declaration and pass its examples."""
    [kind] = loaded.classes
    if not (method := method or kind._declaration.function):
        raise UsageError(f"Name the method of {kind.__name__} whose program is to be kept.")
    if method not in kind._declaration.methods:
        raise UsageError(f"{kind.__name__} declares no method {method!r}.")
    overrides = overrides | {"frozen": False, "log": False, "max_attempts": 1, **UNOBSERVED}
    subject = Subject(agents_for(kind, loaded, overrides)[0])
    stored = listings(subject.method_stores(method))
    if not stored:
        raise UsageError(f"{kind.__name__}.{method} has no usable program to approve.")
    if any(each.method_store.waiting() for each in stored):
        raise UsageError(
            f"A change to {kind.__name__}.{method} waits. "
            f"{approval.how_to_approve(subject.internals, method)} Add --keep to keep your program."
        )
    overrides |= {"provider": _Keeper(stored), "base_url": False}
    built = building.Method(agents_for(kind, loaded, overrides)[0], method, loaded, overrides)
    built.build()
    if built.problem:
        raise UsageError(f"{kind.__name__}.{method} cannot be kept as it is: {built.problem}")
    return subject.programs(method)
