"""How a class differs from a stand-in with its fields. Each difference travels as one word."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import sys
from collections.abc import Callable
from typing import Any, NoReturn

#: Instances are equal only to themselves.
BY_IDENTITY = "identity"
#: Before the name of a field that comparison ignores.
UNCOMPARED = "-"
# An enum that is also a string or a number, and yet prints as its name.
_PRINTS_NAME = "named"

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = (
    "bool str repr format bytes hash eq ne lt le gt ge len iter next reversed contains getitem "
    "setitem delitem call int float complex index round trunc floor ceil neg pos abs invert"
)
_SPECIAL_METHODS = frozenset(
    [f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")]
    + [f"__{name}__" for name in _OTHERS.split()]
)
_LIBRARIES = frozenset({"collections", "dataclasses", "enum", "pydantic", "typing"})


def of(kind: Any) -> list[str]:
    names = _SPECIAL_METHODS.intersection(name for base in kind.__mro__ for name in vars(base))
    words = [name for name in sorted(names) if _is_written(inspect.getattr_static(kind, name))]
    if "__repr__" in words and _is_a_workers(kind):
        words.remove("__repr__")  # The host's debuggers and logs must be able to show it.
    if issubclass(kind, enum.Enum):
        is_mixed = issubclass(kind, str | int | enum.Flag)
        prints_name = kind.__str__ in (enum.Enum.__str__, enum.Flag.__str__)
        words += [_PRINTS_NAME] * (is_mixed and prints_name)
    elif dataclasses.is_dataclass(kind):
        words += [UNCOMPARED + each.name for each in dataclasses.fields(kind) if not each.compare]
        words += [BY_IDENTITY] * (kind.__eq__ is object.__eq__)
    return words


def _is_a_workers(kind: Any) -> bool:
    """Whether a program defined the class, or got it from a package, as with scipy's results."""
    if "recurgent_program" in sys.modules:
        return bool(kind.__repr__.__module__ != __name__)
    return bool(kind.__module__.startswith("recurgent_program"))


def _is_written(method: Any) -> bool:
    """Whether the class's author wrote it, as against a library that builds classes."""
    function = inspect.unwrap(method) if inspect.isfunction(method) else None
    if not inspect.isfunction(function) or "__create_fn__" in function.__code__.co_qualname:
        return False
    return (function.__module__ or "").partition(".")[0] not in _LIBRARIES


def give(stand_in: Any, words: list[str]) -> None:
    """Make the special methods that the stand-in lacks raise, so that no default answers."""
    if _PRINTS_NAME in words:
        base = enum.Flag if issubclass(stand_in, enum.Flag) else enum.Enum
        stand_in.__str__, stand_in.__format__ = base.__str__, base.__format__
    for name in _SPECIAL_METHODS.intersection(words):
        setattr(stand_in, name, _missing(stand_in.__name__, name))


def _missing(owner: str, name: str) -> Callable[..., NoReturn]:
    def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"{owner} has its own {name}, which does not cross the sandbox. Use its fields instead."
        )

    return refuse
