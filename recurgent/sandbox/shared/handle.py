"""What `agent.name` gives when the name is not in the state."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from ...errors import UsageError


class Handle:
    """A method of an agent. Call it, or use it as a value to call it once with no arguments."""

    __slots__ = ("__name__", "__self__", "_result")
    _result: Any
    __name__: str
    __self__: Any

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
        # Inspection compares what it finds with `type`, `object` and such marker classes.
        return False if isinstance(other, type) else self._value() == _value(other)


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
for _operation in (str, format, int, float, round, divmod, iter, reversed, math.floor, math.ceil):
    setattr(Handle, f"__{_operation.__name__}__", _as_value(_operation))
