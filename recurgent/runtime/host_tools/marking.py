"""`recurgent.read_only`: the mark of a function that is safe to repeat."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ...errors import UsageError
from ...pickling import restore

Function = TypeVar("Function", bound=Callable[..., Any])


def read_only(function: Function) -> Function:
    """Mark a function for `tools`, or a real method of an agent, as safe to repeat.

    A repaired program may then call it with other arguments, and an audit may call it at all.
    """
    if not callable(function) or hasattr(type(function), "as_host_tools"):
        raise UsageError(f"read_only() takes a plain function, not {type(function).__name__}.")
    return cast(Function, ReadOnly(function))


def is_read_only(function: Any) -> bool:
    return isinstance(getattr(function, "__func__", function), ReadOnly)


class ReadOnly:
    """Wraps a function, so that the mark does not reach the other agents that are granted it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __get__(self, instance: Any, _owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        is_decorator = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if is_decorator else (restore, ("read-only", self.__wrapped__))
