"""`--tools essentials`: a short list of tools, with two more that find and call all the others."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel

from ..tools import Tool, context, formats, tool
from ..tools.finding import FoundTools, Query, search
from ..tools.groups import Catalog, find
from ..tools.registry import Reply

NAME = "essentials"
ADVICE = (
    "Only the essential tools are listed. For any other need, such as probability, causes, "
    "decisions, critique, planning or workflows, call find-tools and then use-tool."
)

_TOOLS = """
    call-agent create-agent teach-agent list-agents
    search_notes read_note write_note edit_note
    thoth_recall thoth_index thoth_remember_fact
    think prove check-constraints find-tools use-tool
"""


@tool("find-tools", read_only=True, safe=False, related=["use-tool"])
def find_tools(query: Query) -> FoundTools:
    """Find the tools that are not listed, with their inputs: for probability, causes, decisions,
    critique, code review, planning, workflows, notes, lessons, stored programs and the call log.
    """
    shown = ("name", "group", "description", "input_schema")
    return search(query, [{key: it[key] for key in shown} for it in Catalog().entries.values()])


class Use(BaseModel):
    name: str
    input: dict[str, Any]


def _use(
    name: Annotated[str, "The tool's name."],
    input: Annotated[dict[str, Any] | None, "Its arguments, as find-tools describes them."] = None,
) -> Use:
    """Call a tool that find-tools has described. The reply is that tool's own."""
    return Use(name=name, input=input or {})


class _Forwarding(Tool[..., Use]):
    """A tool whose function only names the tool that is to reply."""

    def _result(self, arguments: dict[str, Any], level: formats.Level) -> Reply:
        own = {key: value for key, value in arguments.items() if key != "format_level"}
        wanted, passed_on = self(**own), {key: arguments[key] for key in arguments.keys() - own}
        return find(context.tools(), wanted.name).reply(passed_on | wanted.input, level)


use_tool = _Forwarding(_use, "use-tool", open_world=True)


def catalog(chosen: list[str], others: list[Tool[..., Any]]) -> tuple[Catalog, list[str]]:
    """Every tool, and the names of those to list: the essentials, `chosen` and `others`."""
    return (
        Catalog(None, [*others, find_tools, use_tool]),
        [*dict.fromkeys([*_TOOLS.split(), *Catalog(chosen, others)])],
    )
