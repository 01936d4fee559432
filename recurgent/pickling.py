"""The one function of ours that a pickle names, so that the classes themselves are free to move."""

from __future__ import annotations

import copyreg
from collections.abc import Callable
from typing import Any, TypeVar

Kind = TypeVar("Kind", bound=type)

#: Gives the class or function that a name stands for. `recurgent/__init__.py` sets it.
find: Callable[[str], Any] = NotImplemented


def restore(name: str, *arguments: Any) -> Any:
    """Call what `name` stands for. With no arguments, give a blank instance for pickle to fill."""
    return find(name)(*arguments) if arguments else object.__new__(find(name))


def pickled_as(name: str) -> Callable[[Kind], Kind]:
    """Pickle a class's instances under a name from `pickled_names`. Subclasses keep their own."""

    def register(kind: Kind) -> Kind:
        copyreg.pickle(kind, lambda value: (restore, (name,), value.__getstate__()))
        return kind

    return register
