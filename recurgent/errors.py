"""Every error that Recurgent raises, grouped by who must act."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any, Self

# A loop or `hasattr` would silently swallow an error that was also one of the first three.
_NEVER_IMITATED = (StopIteration, StopAsyncIteration, AttributeError, BaseExceptionGroup)
_OWN_WAYS = {"__getattr__", "__setattr__", "__new__", "__init_subclass__", "__del__"}


class RecurgentError(Exception):
    """Base of all errors. `retriable` says whether the same call may succeed later."""

    error_type = "execution"
    retriable = False
    #: The name of the exception that the program raised, if that is what happened.
    exception: str | None = None
    #: That exception's classes, nearest first, each as `module:name`.
    exception_classes: Sequence[str] = ()
    #: Set by `recurgent.map`: the position of the item that failed, and the results before it.
    index: int | None = None
    results: list[Any] | None = None
    #: Whether a person must act on the store, so that no program that met the error is to blame.
    needs_a_person = False
    #: What went wrong, in words that quote no value.
    headline = ""

    def headed(self, headline: str) -> Self:
        self.headline = headline
        return self

    def for_a_person(self) -> Self:
        self.needs_a_person = True
        return self

    @classmethod
    def like(cls, message: str, exception: str | None, classes: Sequence[str]) -> Self:
        """An error for a program's exception, which `except` also catches by that one's class."""
        own: Any = cls
        imitated: Any = next(filter(None, map(_loaded_class, classes)), None)
        error: Self = (_both(own, imitated) if imitated else cls)(message)
        error.exception, error.exception_classes = exception, classes
        return error


def _loaded_class(name: str) -> type[Exception] | None:
    """The class that may be imitated. A worker names it, so nothing is imported or called."""
    module, _, name = name.partition(":")
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        return None
    is_ours = kind.__module__.startswith("recurgent")
    if is_ours or issubclass(kind, (*_NEVER_IMITATED, RecurgentError)) or kind is Exception:
        return None
    # A class that computes its attributes, or is built its own way, needs parts that did not cross.
    own = {name for base in kind.__mro__ if base.__module__ != "builtins" for name in vars(base)}
    return None if own & _OWN_WAYS else kind


@functools.cache
def _both(own: type[RecurgentError], imitated: type[Exception]) -> Any:
    def reduce(error: RecurgentError) -> Any:
        return own.like, (str(error), error.exception, error.exception_classes), vars(error)

    members = {name: getattr(Exception, name) for name in ("__init__", "__str__", "__repr__")}
    return type(own.__name__, (own, imitated), members | {"__reduce__": reduce})


# The caller must act.


class UsageError(RecurgentError):
    """A setting, an argument or a value is not one that Recurgent can take."""

    error_type = "usage"


class DeniedError(RecurgentError):
    """A program reached for something that it was not granted."""

    error_type = "denied"


class BudgetExceededError(RecurgentError):
    """The call and its children used up their budget."""

    error_type = "budget_exceeded"


class FrozenError(RecurgentError):
    """A frozen agent would have needed a model."""

    error_type = "frozen"


class Refused(RecurgentError):
    """A program's deliberate no, such as insufficient funds. It triggers no repair."""

    error_type = "refused"


# The model must do better.


class InvalidCodeError(RecurgentError):
    """The model's reply was not a program that passes the static checks."""

    error_type = "invalid_code"
    retriable = True


class ExecutionError(RecurgentError):
    """A program raised an exception."""

    error_type = "execution"


class DifferentCall(ExecutionError):
    """A repaired program would have had another effect in place of one that has happened."""


class ContractViolationError(RecurgentError):
    """A result broke its type, its schema, an example or an earlier call."""

    error_type = "contract_violation"


class ProgramTimeoutError(RecurgentError):
    """A program ran past its deadline and was killed."""

    error_type = "timeout"


# The model service must recover.


class ProviderError(RecurgentError):
    """The model could not be reached, or gave no usable reply."""

    error_type = "provider"


def storage_error(error: OSError) -> UsageError:
    """The error for a full disk, a missing permission and the like, wherever they are met."""
    place = f"{error.filename}: " if error.filename else ""
    return UsageError(f"{place}{error.strerror or error}. Correct that, and try again.")


def error_class(error_type: str) -> type[RecurgentError]:
    """The class that stands for an `error_type`. One that was read from a file may be unknown."""
    classes = RecurgentError.__subclasses__()
    return next((cls for cls in classes if cls.error_type == error_type), ExecutionError)
