"""`@function` and `@judge`. Behind each plain function is an agent with that one method."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, overload

from ...errors import UsageError
from ...settings import sources
from ...signatures import declaration
from ...signatures.declaration import Declaration, Declared, scope_of
from ..agent import Agent, Method, Outcome
from ..values.recent_calls import RecentCalls

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")

#: While programs are checked or built, functions run on separate agents with this `frozen`.
forced_frozen: bool | str | None = None

_ATTRIBUTE, _AWAITED = "_recurgent_function", "_recurgent_awaited"


@overload
def function(declared: Function, /, **settings: Any) -> Function: ...
@overload
def function(
    *, tolerant: Literal[True], **settings: Any
) -> Callable[[Callable[Arguments, Any]], Callable[Arguments, Outcome]]: ...
@overload
def function(**settings: Any) -> Callable[[Function], Function]: ...
def function(declared: Any = None, /, **settings: Any) -> Any:
    """Have a model write this function's body once, from its signature and docstring."""
    if declared is None:
        return functools.partial(function, **settings)
    if _is_method(declared):
        raise UsageError(
            f"@function goes on a plain function, and {declared.__qualname__} is a method. "
            "In a subclass of Agent, a method with no body needs no decorator."
        )
    return PlainFunction(declared, settings, scope_of(sys._getframe(1)), False).wrap()


@overload
def judge(declared: Function, /, **settings: Any) -> Function: ...
@overload
def judge(
    *, tolerant: Literal[True], **settings: Any
) -> Callable[[Callable[Arguments, Any]], Callable[Arguments, Outcome]]: ...
@overload
def judge(**settings: Any) -> Callable[[Function], Function]: ...
def judge(declared: Any = None, /, **settings: Any) -> Any:
    """Have the model answer each call of this function or declared method, in its return type."""
    if declared is None:
        return functools.partial(judge, **settings)
    if not _is_method(declared):
        return PlainFunction(declared, settings, scope_of(sys._getframe(1)), True).wrap()
    if settings:
        raise UsageError(
            f"{declared.__qualname__} is a method, so it has the settings of its agent. "
            f"Give `{min(settings)}` as a keyword of the class."
        )
    return declaration.judge(declared)


class _NoCalls(RecentCalls):
    """Keeps no earlier calls, which for a function would be a state by another name."""

    def _append(self, block: Any) -> Any:
        return block


class PlainFunction:
    """A decorated function's agent class, and the agent once the function has been used."""

    def __init__(
        self, declared: Any, settings: dict[str, Any], scope: dict[str, Any], is_judge: bool
    ) -> None:
        _require_stub(declared, "@judge" if is_judge else "@function")
        self._given = declared, settings, scope, is_judge
        self._methods: dict[bool | str | None, Method] = {}
        name, file = declared.__name__, declaration.file_of(declared.__globals__)
        module = _module_name(file) if file else declared.__module__ or "__main__"
        *around, _ = declared.__qualname__.replace("<locals>.", "").split(".")
        owner = ".".join([module, *around])
        method = Declared(name, declared, scope, takes_self=False)
        method.is_judge = is_judge
        self.kind: type[Agent] = type(owner, (Agent,), {"__module__": declared.__module__})
        own = Declaration(owner, f"{owner}.{name}", {name: method}, scope=scope, function=name)
        own.module, own.file, own.is_local = module, file, bool(around)
        own.keywords = sources.from_definition(settings, file, declared.__qualname__)
        self.kind._declare(own)

    def method(self) -> Method:
        """The agent's method. Threads that meet at the first use all get the same one."""
        if (found := self._methods.get(forced_frozen)) is None:
            agent = self.kind(frozen=forced_frozen)
            agent._internals.recent_calls = _NoCalls()
            found = Method(agent, agent._declaration.function)
        return self._methods.setdefault(forced_frozen, found)

    def wrap(self) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.method()(*args, **kwargs)

        declared = self._given[0]
        wrapper = awaitable(call) if inspect.iscoroutinefunction(declared) else call
        self.wrapper = functools.wraps(declared)(wrapper)
        vars(wrapper)[_ATTRIBUTE] = self
        return wrapper

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask and joblib pickle a script's functions by value, which must leave the agent here."""
        return PlainFunction, self._given, {"wrapper": self.wrapper}


def awaitable(call: Callable[..., Any]) -> Callable[..., Any]:
    async def wait(*args: Any, **kwargs: Any) -> Any:
        from .awaitable import in_thread

        return await in_thread(functools.partial(call, *args, **kwargs))

    if isinstance(call, Method):
        vars(wait)[_AWAITED] = wait, call
    return wait


def awaited(value: Any) -> Any:
    """The method that `aio` made this of. Any other value is given back."""
    own, method = inspect.getattr_static(value, _AWAITED, (None, None))
    return method if own is value and method is not None else value


def behind(value: Any) -> PlainFunction | None:
    """The plain function that a value is, or that it wraps by `functools.wraps`."""
    # An ordinary look-up would run a lazy proxy.
    found = inspect.getattr_static(value, _ATTRIBUTE, None) if callable(value) else None
    return found if isinstance(found, PlainFunction) else None


def as_method(value: Any) -> Any:
    """A plain function as its agent's method. Any other value is given back."""
    found = behind(value)
    if found and found.wrapper is not value:
        raise UsageError(
            f"Another decorator wraps {found.kind._declaration.role}, and would be skipped here. "
            "Pass the function within it, which is its `__wrapped__`."
        )
    return found.method() if found else value


def _is_method(declared: Any) -> bool:
    name = declared.__qualname__ if inspect.isfunction(declared) else ""
    is_in_class = "." in name.rpartition("<locals>.")[2]
    return is_in_class or bool(name and [*inspect.signature(declared).parameters][:1] == ["self"])


def _require_stub(declared: Any, decorator: str) -> None:
    if not inspect.isfunction(declared) or not declared.__name__.isidentifier():
        raise UsageError(
            f"{decorator} goes on a function that is written with `def`, and takes settings by "
            f"keyword. It was given {getattr(declared, '__name__', type(declared).__name__)}."
        )
    if hasattr(declared, "__wrapped__"):
        raise UsageError(
            f"{decorator} would skip the other decorator of {declared.__name__}. "
            "Put it below that one, right above the `def`."
        )
    if not declaration.is_stub(declared):
        raise UsageError(
            f"{decorator} goes on a function whose body is only a docstring, `...` or `raise "
            f"NotImplementedError`, and {declared.__name__} has a body. Remove one of the two."
        )


def _module_name(file: str) -> str:
    """The file's dotted name, which is the same for a script, an import and an installed copy."""
    path = Path(os.path.realpath(file))
    parts = [] if path.stem == "__init__" else [path.stem]
    for folder in path.parents:
        if not os.path.exists(folder / "__init__.py"):
            break
        parts.insert(0, folder.name)
    return ".".join(parts) or path.parent.name
