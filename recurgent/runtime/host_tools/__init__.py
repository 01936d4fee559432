"""The functions that an agent's programs can call on the host, by the `tools` grant."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from ...errors import UsageError
from ...pickling import pickled_as
from ...programs.program import PROVIDED, function_name
from ...signatures import outlines
from ...signatures.previews import cut
from .. import extensions
from .marking import is_read_only

_DESCRIPTION_LIMIT = 400


class ToolSource(Protocol):
    """Gives host tools, as a registry tool, an MCP server or an agent's notes do."""

    def as_host_tools(self) -> Iterable[HostTool]: ...


@pickled_as("host-tool")
@dataclass(frozen=True)
class HostTool:
    """A function that runs on the host when a program calls it."""

    #: The identifier that a program calls it by.
    name: str
    #: Its signature as source, such as `(query: str, limit: int = 10) -> dict`.
    signature: str
    description: str
    #: Its arguments are a program's, and not to be trusted.
    call: Callable[..., Any]
    #: Whether it is safe to repeat, so that a repair may call it with other arguments.
    read_only: bool = False
    #: The records and enums that its signature names, which programs find defined.
    classes: tuple[type, ...] = ()

    def as_host_tools(self) -> Iterable[HostTool]:
        return [self]

    def require_fit(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        """A call that cannot even begin has no effect, so the program can still be repaired."""
        try:
            inspect.signature(self.call).bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{self.name}{self.signature} was called wrongly: {error}") from None
        except ValueError:  # Some builtins have no signature.
            pass


class HostTools(dict[str, HostTool]):
    """An agent's host tools, by name. A granted tool hides a memory's tool of the same name."""

    def __init__(self, granted: Iterable[Any], memories: Iterable[ToolSource]) -> None:
        for tool in (tool for grant in granted for tool in _source(grant).as_host_tools()):
            if tool.name in self or tool.name in PROVIDED:
                raise UsageError(f"`tools` needs another name for `{tool.name}`: it is taken.")
            self[tool.name] = tool
        for tool in (tool for memory in memories for tool in memory.as_host_tools()):
            self.setdefault(tool.name, tool)

    @property
    def classes(self) -> list[type]:
        return [kind for tool in self.values() for kind in tool.classes]

    def outline(self) -> str:
        """The tools as stubs, for a prompt."""
        stubs = [
            f"def {tool.name}{tool.signature}:\n"
            + outlines.docstring(cut(tool.description or tool.name, _DESCRIPTION_LIMIT))
            for tool in self.values()
        ]
        heading = "# These functions exist, and need no import."
        return "\n\n".join([heading, *stubs]) if stubs else ""


def _source(grant: Any) -> ToolSource:
    if isinstance(grant, str):
        grant = extensions.load().tools_named(grant)
    if hasattr(type(grant), "as_host_tools"):
        source: ToolSource = grant
        return source
    name = getattr(grant, "__name__", "")
    if name != function_name(name):
        raise UsageError(f"A function in `tools` needs a name to be called by; {grant!r} has none.")
    signature, classes = _described(grant)
    return HostTool(
        name,
        signature,
        inspect.getdoc(grant) or "",
        HostFunction(grant),
        is_read_only(grant),
        classes,
    )


def _described(function: Any) -> tuple[str, tuple[type, ...]]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except ValueError:  # Some builtins have no signature.
        return "(*args)", ()
    except Exception:  # An annotation names something that is imported only for type checkers.
        return str(inspect.signature(function)), ()
    kinds = [signature.return_annotation, *(it.annotation for it in signature.parameters.values())]
    return outlines.signature(signature, is_method=False), (*outlines.classes_in(kinds),)


@pickled_as("host-function")
class HostFunction:
    """Wraps a user's function, so that an `async` one gives its value too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        value = self.__wrapped__(*args, **kwargs)
        if not inspect.isawaitable(value):
            return value
        from .waiting import finish

        return finish(value)
