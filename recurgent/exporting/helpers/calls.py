"""Makes a method's call a transaction, and keeps the record that `recent_calls()` gives."""

import contextlib
import functools
import threading
import weakref
from copy import deepcopy
from typing import Any

from .objects import _changed_since, _put_parts, _snapshot


class _OpenCalls:
    """The calls that are running on one object."""

    guard = threading.Lock()
    by_object: Any = weakref.WeakValueDictionary()  # noqa: RUF012

    def __init__(self) -> None:
        self.lock, self.depth = threading.RLock(), 0
        self.checked: dict[int, Any] = {}


@contextlib.contextmanager
def _locked(self: Any, *arguments: Any) -> Any:
    """Keep other threads off the object, and off those of its class among the arguments."""
    # Taking the locks in one order keeps two opposite transfers from waiting for each other.
    keys = sorted({id(each) for each in (self, *arguments) if type(each) is type(self)})
    with _OpenCalls.guard:
        calls = {key: _OpenCalls.by_object.setdefault(key, _OpenCalls()) for key in keys}
    with contextlib.ExitStack() as stack:
        for each in calls.values():
            stack.enter_context(each.lock)
        yield calls[id(self)]


def _atomic(method: Any) -> Any:
    """A call that fails leaves the state and its arguments as they were."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _locked(self, *args, *kwargs.values()) as calls:
            before = _snapshot(self, *args, *kwargs.values())
            calls.depth += 1
            try:
                return method(self, *args, **kwargs)
            except BaseException:
                for value, parts in _changed_since(before).values():
                    _put_parts(value, parts)
                raise
            finally:
                calls.depth -= 1

    return call


def _shares_lock(method: Any) -> Any:
    """The threads that the method starts may call its object, one at a time."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _locked(self) as calls:
            held, calls.lock = calls.lock, threading.RLock()
            try:
                return method(self, *args, **kwargs)
            finally:
                calls.lock = held

    return call


def _copied(value: Any) -> Any:
    """A deep copy. It shares agents, which hold all earlier copies, and iterators."""
    shared = {
        key: each
        for key, (each, _) in _snapshot(value).items()
        if hasattr(type(each), "runtime_context") or hasattr(type(each), "__next__")
    }
    return deepcopy(value, shared)


def _recorded(method: Any) -> Any:
    """Keep each successful call from outside, with its values as they were at the time."""

    def listed(_: Any, made: Any) -> Any:
        return [*made] if hasattr(made, "__next__") else made

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _locked(self, *args, *kwargs.values()) as calls:
            if calls.depth:
                return method(self, *args, **kwargs)
            given = _copied(([*args], kwargs))
            result = method(self, *args, **kwargs)
            with contextlib.suppress(AttributeError, ValueError):  # Not every method converts.
                given = method.converted(*given, listed)
            entry = {"method": method.__name__, "args": given[0], "kwargs": given[1]}
            self._calls.append(entry | {"result": _copied(result)})
            return result

    return call
