"""Gives a method what running in the sandbox gave its program."""

import asyncio
import contextvars
import functools
import inspect
import random as _random
from collections import abc as _abc
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...errors import ContractViolationError, ExecutionError, RecurgentError, Refused, UsageError
from .objects import (
    _are_same,
    _changed_since,
    _is_data,
    _parts_of,
    _put_parts,
    _snapshot,
    _with_parts,
)


def _spares_arguments(method: Any) -> Any:
    """Unless the method returns None, only its result and the state get the changed arguments."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = _snapshot(*args, *kwargs.values())
        agents = [self, *(v for v, _ in given.values() if hasattr(type(v), "runtime_context"))]
        own = given.keys() - (in_state := _snapshot(*agents)).keys()
        result = method(self, *args, **kwargs)
        changed = _changed_since({key: given[key] for key in own})
        done: dict[int, tuple[Any, Any]] = {}

        def with_copies(value: Any) -> Any:
            if (key := id(value)) not in done:
                done[key], old = (value, value), _parts_of(value)
                new = [*map(with_copies, old)]
                if _is_data(value) and key not in given and key not in in_state:
                    done[key] = value, _with_parts(value, new)  # It may be a view of an argument.
                elif key in changed or not _are_same(old, new):
                    done[key] = value, (_with_parts if key in own else _put_parts)(value, new)
            return done[key][1]

        if result is not None and changed:
            result = with_copies([result, *agents])[0]
            for value, parts in changed.values():
                _put_parts(value, parts)
        return result

    return call


def _eager(method: Any) -> Any:
    """Turn the iterators and dict views in the arguments, the result and the state into lists."""

    def listed(value: Any, seen: dict[int, Any]) -> Any:
        if isinstance(value, _abc.Iterator | _abc.MappingView) and not hasattr(value, "read"):
            value = [*value]  # type: ignore[misc]
        if id(value) in seen or not (old := _parts_of(value)):
            return value
        seen[id(value)] = value
        new = [listed(part, seen) for part in old]
        return value if _are_same(old, new) else _put_parts(value, new)

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = listed([args, kwargs], {})
        result = method(self, *args, **kwargs)
        if isinstance(result, _abc.Iterator) and not hasattr(result, "read"):
            result = [*result]  # A generator may change the state while it runs.
        return listed([result, vars(self)], {})[0]

    return call


def _also(kind: type, error: Exception) -> Any:
    """A copy of the error that `except kind` catches too."""
    both: Any = type(type(error).__name__, (type(error), kind), {})
    made = both.__new__(both)
    made.args = error.args
    vars(made).update(vars(error), exception=both.__name__)
    return made


def _raises_library_errors(method: Any) -> Any:
    """Raise what the agent raised, because the class's own code catches Recurgent's errors."""
    parameters = inspect.signature(method).parameters

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except (RecurgentError, Refused):
            raise
        except Exception as error:
            if not type(error).__module__.startswith("pydantic"):
                raise _also(ExecutionError, error) from error
            is_argument = getattr(error, "title", None) in parameters
            raise (UsageError if is_argument else ContractViolationError)(str(error)) from error

    return call


def _refuses(*names: str) -> Any:
    """An exception of these names is a deliberate no, so `except Refused` catches it too."""

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return method(self, *args, **kwargs)
            except Exception as error:
                if type(error).__name__ not in names or isinstance(error, Refused):
                    raise
                raise _also(Refused, error) from error

        return call

    return decorate


def _own_precision(method: Any) -> Any:
    """The method's settings for decimals end with its call."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return contextvars.Context().run(method, self, *args, **kwargs)

    return call


def _own_seed(method: Any) -> Any:
    """The method's seed for `random` ends with its call."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        state = _random.getstate()
        try:
            return method(self, *args, **kwargs)
        finally:
            _random.setstate(state)

    return call


def _awaitable(method: Any) -> Any:
    """Make it an `async` method, which runs in a thread so that the event loop goes on."""

    @functools.wraps(method)
    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await asyncio.to_thread(method, self, *args, **kwargs)

    return call


def _finished(coroutine: Any) -> Any:
    """The coroutine's result. It runs in a thread, since the caller's may have an event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
