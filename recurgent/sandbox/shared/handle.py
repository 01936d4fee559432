"""What `agent.name` gives when the name is not in the state."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

from ...errors import UsageError


class _Iterates:
    """Lets a handle be iterated over, as its value."""

    __slots__ = ()

    def __iter__(self) -> Any:
        return iter(_value(self))


class _NotACollection(type):
    """Hides `_Iterates` from `isinstance(handle, Iterable)`, which searches `__mro__`.

    pandas takes any iterable for a list of functions, and would never call the handle itself.
    """

    @property
    def __mro__(cls) -> tuple[type, ...]:  # type: ignore[override]
        return tuple(base for base in type.mro(cls) if base is not _Iterates)


class Handle(_Iterates, metaclass=_NotACollection):
    """A method of an agent. Call it, or use it as a value to call it once with no arguments."""

    __slots__ = ("__name__", "__self__", "_result")
    _result: Any
    __name__: str
    __self__: Any
    #: This tells pandas' other test for a list, `is_list_like`, that a handle is none.
    ndim = 0

    def __init__(self, agent: Any, name: str) -> None:
        self.__self__ = agent
        self.__name__ = name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def _value(self) -> Any:
        if not hasattr(self, "_result"):
            self._refuse_typo()
            self._result = self()
        return self._result

    def _refuse_typo(self) -> None:
        """Raise AttributeError if the name looks like a misspelling of one in the state."""

    def __repr__(self) -> str:
        return f"<method {self.__name__} of {self.__self__!r}>"

    def __hash__(self) -> int:
        return hash((id(self.__self__), self.__name__))

    def __bool__(self) -> bool:
        # Debuggers and test runners probe truth, so it must never reach a model.
        raise UsageError(
            f"`{self.__name__}` is not in the state, so it is a method. "
            f"Call it to get a value: `{self.__name__}()`."
        )

    def __eq__(self, other: object) -> Any:
        if (
            isinstance(other, Handle)
            and (other.__self__, other.__name__) == (self.__self__, self.__name__)
            and not (hasattr(self, "_result") or hasattr(other, "_result"))
        ):
            return True
        # Inspection compares what it finds with marker classes, and pandas with known functions.
        is_code = isinstance(other, type) or inspect.isroutine(other)
        return False if is_code else self._value() == _value(other)


def _value(operand: Any) -> Any:
    return operand._value() if isinstance(operand, Handle) else operand


def _as_value(operation: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def apply(handle: Handle, *others: Any) -> Any:
        operands = [handle._value(), *map(_value, others)]
        return operation(*(operands[::-1] if reflected else operands))

    return apply


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _operation = getattr(operator, f"__{_name}__")
    setattr(Handle, f"__{_name}__", _as_value(_operation))
    setattr(Handle, f"__r{_name}__", _as_value(_operation, reflected=True))
for _name in ("lt", "le", "gt", "ge", "neg", "pos", "abs", "index", "getitem", "contains"):
    setattr(Handle, f"__{_name}__", _as_value(getattr(operator, _name)))
for _operation in (str, format, int, float, round, divmod, reversed, math.floor, math.ceil):
    setattr(Handle, f"__{_operation.__name__}__", _as_value(_operation))
