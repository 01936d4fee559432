"""A run is told of a few tools at its start, and finds the others when it needs them."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping

from recurgent_providers.base import ToolSpec

from ...runtime.internals import AgentInternals
from ...runtime.llm import models
from ..finding import FoundTools, Query, search, tools_like
from ..registry import tool
from .loop import USE_TOOL, LoopTool, running, spec_of

_USUAL = ("compute", "read-file", "search_notes", "read_note", "write_note")
# A small model cannot plan for another, nor read a schema and then follow it.
_FOR_LARGE_MODELS = ("delegate", "find-tools")
_LIKE_THE_TASK, _ROOM_FOR_THOSE = 3, 3000


def first_tools(
    internals: AgentInternals, tools: Mapping[str, LoopTool], task: str
) -> list[ToolSpec]:
    """The tools of a run's first request: all if they were chosen, and otherwise about ten."""
    specs = {name: spec_of(name, each) for name, each in tools.items()}
    if (outline := internals.host_tools.outline()) and (compute := specs.get("compute")):
        about = f"{compute.description}\n\n{outline}"  # Its code may call the host's tools.
        specs["compute"] = dataclasses.replace(compute, description=about)
    if find_tools.name not in specs:
        return [*specs.values()]
    usual = [specs.pop(name) for name in _USUAL if name in specs]
    for_large = [*(specs.pop(name) for name in _FOR_LARGE_MODELS if name in specs), USE_TOOL]
    room = _ROOM_FOR_THOSE
    for spec in tools_like(task, [*specs.values()])[:_LIKE_THE_TASK]:
        if (size := len(json.dumps(vars(spec)))) <= room:
            usual, room = [*usual, spec], room - size
    return usual if models.is_small(internals) else usual + for_large


@tool("find-tools", read_only=True)
def find_tools(query: Query) -> FoundTools:
    """Find more tools, for use-tool: logic, constraints, probability, causes, decisions, planning,
    critique, code search, stored programs and the call log.
    """
    return search(query, [vars(spec_of(name, each)) for name, each in running.get().tools.items()])
