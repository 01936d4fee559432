"""The operators and functions of arithmetic, over z3's real numbers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import z3

from ...errors import UsageError


def _floor(number: Any) -> Any:
    return z3.ToReal(z3.ToInt(number))


def _remainder(number: Any, divisor: Any) -> Any:
    """With the divisor's sign, as in Python."""
    return number - divisor * _floor(number / divisor)


#: These take two or more numbers, from the left.
_CHAINED: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
    "mod": _remainder,
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a > b, a, b),
}
_SINGLE: dict[str, Callable[[Any], Any]] = {
    "abs": lambda a: z3.If(a < 0, -a, a),
    "sqrt": z3.Sqrt,
    "floor": _floor,
    "ceil": lambda a: -_floor(-a),
}
# The solver would take each of these for a name without a meaning, and give it any value.
_BEYOND_THE_SOLVER = """sin cos tan asin acos atan sinh cosh tanh exp log ln log2 log10 pow cbrt
    round trunc factorial gcd lcm"""

OPERATORS = ("+", "-", "*", "/", "%")


def is_known(name: str, arity: int) -> bool:
    """Whether a function of that name, in any case, has a meaning in arithmetic."""
    name = name.lower()
    if name in _CHAINED:
        return arity > 1
    return arity == 1 if name in _SINGLE else arity > 0 and name in _BEYOND_THE_SOLVER.split()


def applied(name: str, numbers: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The value of an operator or a known function, and what must hold for it to have one."""
    if (name := name.lower()) in _SINGLE:
        return _SINGLE[name](numbers[0]), [numbers[0] >= 0] * (name == "sqrt")
    if name not in _CHAINED:
        raise UsageError(
            f"The solver cannot compute `{name}`. It knows {', '.join(_SINGLE)}, min, max and mod. "
            "Give the value as a number, or use another name for a function of your own."
        )
    divisors = numbers[1:] if name in ("/", "%", "mod") else []
    return functools.reduce(_CHAINED[name], numbers), [divisor != 0 for divisor in divisors]
