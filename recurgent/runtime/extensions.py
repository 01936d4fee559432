"""All that the runtime and the tool registry need from the layers above them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

if TYPE_CHECKING:
    from ..settings import Settings
    from ..signatures.validation import Expectation
    from .call import Call
    from .host_tools import ToolSource
    from .observers import Memory

Item = TypeVar("Item")


class ToolGroup(NamedTuple):
    """Tools, prompts and resources that are offered together."""

    #: Imports the modules that define them, one at a time.
    modules: Callable[[], Iterable[ModuleType]]
    #: What a client's model is told if any of the group's tools is on offer.
    advice: str = ""
    #: Reads the prompts that users have added to the group.
    users_prompts: Callable[[], list[Any]] = list


class PastCall(NamedTuple):
    """A call that the log has."""

    role: str
    method: str
    has_succeeded: bool
    #: As the log has it, which may be shortened.
    result: Any
    #: The role of the agent that made the call, if one did.
    caller: str | None


class Extensions(Protocol):
    """The runtime's view of tools, memory and search. `recurgent.wiring` implements it."""

    @property
    def TOOL_GROUPS(self) -> Mapping[str, ToolGroup]: ...

    def tools_named(self, name: str) -> ToolSource:
        """What a string in the `tools` grant stands for: a tool, a group or an MCP server's URL."""

    def memories(self, settings: Settings) -> Iterable[Memory]:
        """The notes and lessons that these settings turn on."""

    def most_like(
        self, query: str, items: Sequence[Item], text_of: Callable[[Item], str]
    ) -> list[Item]:
        """The items whose text shares words with the query, the best match first."""

    def answer_with_tools(self, call: Call, question: str, expected: Expectation) -> Any:
        """A model's answer, once it has called those of the agent's tools that it wants."""

    def past_calls(self, settings: Settings) -> Iterable[PastCall]:
        """The project's latest calls, as its log has them, the newest first."""

    def record_tool_call(self, name: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        """The result of `run`, which is noted in every open reasoning session."""


#: Gives the extensions, importing them on first use. `recurgent/__init__.py` sets it.
load: Callable[[], Extensions] = NotImplemented
