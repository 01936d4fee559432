"""Functions that the host lends to programs: the `tools` grant, whichever floor they come from."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import UsageError
from ..settings import Settings
from . import outlines
from .previews import cut
from .program import PROVIDED, function_name

_DESCRIPTION_LIMIT = 400


class Lender(Protocol):
    """What an agent borrows from a higher floor: a registry tool, or an MCP server."""

    def lend(self) -> Iterable[Lent]: ...


@dataclass(frozen=True)
class Lent:
    #: As a program calls it, so an identifier.
    name: str
    #: As source, such as `(query: str, limit: int = 10) -> dict`.
    signature: str
    description: str
    #: Runs on the host. Its arguments are a program's, and not to be trusted.
    call: Callable[..., Any]
    #: A program that has called only such functions may be repaired and run again.
    read_only: bool = False

    def lend(self) -> Iterable[Lent]:
        return [self]

    def require_fit(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        """A call that cannot even begin has no effect, so the program can still be repaired."""
        try:
            inspect.signature(self.call).bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{self.name}{self.signature} was called wrongly: {error}") from None
        except ValueError:  # A builtin that has no signature.
            pass


class Loans:
    def __init__(self, settings: Settings) -> None:
        self.functions: dict[str, Lent] = {}
        for grant in settings.tools:
            for lent in _lender(grant).lend():
                if lent.name in self.functions or lent.name in PROVIDED:
                    raise UsageError(f"`tools` needs another name for `{lent.name}`: it is taken.")
                self.functions[lent.name] = lent

    def outline(self) -> str:
        """For a prompt."""
        stubs = [
            f"def {lent.name}{lent.signature}:\n"
            + outlines.docstring(cut(lent.description or lent.name, _DESCRIPTION_LIMIT))
            for lent in self.functions.values()
        ]
        return (
            "\n\n".join(["# These functions exist, and need no import.", *stubs]) if stubs else ""
        )


def _lender(grant: Any) -> Lender:
    if isinstance(grant, str):
        # By name, because it stands above the runtime.
        grant = importlib.import_module("recurgent.wiring").lender_named(grant)
    if hasattr(type(grant), "lend"):
        lender: Lender = grant
        return lender
    name = getattr(grant, "__name__", "")
    if name != function_name(name):
        raise UsageError(f"A function in `tools` needs a name to be called by; {grant!r} has none.")
    try:
        signature = str(inspect.signature(grant))
    except ValueError:
        signature = "(*args)"
    call = _awaited(grant) if inspect.iscoroutinefunction(grant) else grant
    return Lent(name, signature, inspect.getdoc(grant) or "", call)


def _awaited(function: Callable[..., Any]) -> Callable[..., Any]:
    import asyncio
    import functools

    return functools.wraps(function)(lambda *args, **kwargs: asyncio.run(function(*args, **kwargs)))
