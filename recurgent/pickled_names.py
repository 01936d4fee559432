"""Where the things that users' pickles name are today. Change a place here, but never a name."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .errors import UsageError

#: The names that `pickling.restore` takes.
_PLACES = {
    "agent": "runtime.agent:Agent",
    "method": "runtime.agent:Method",
    "outcome": "runtime.agent:Outcome",
    "budget": "settings:Budget",
    "usage": "runtime.llm.spending:Usage",
    "stand-in": "sandbox.shared.wire:rebuild_stand_in",
    "tool": "tools.groups:built_in",
    "host-tool": "runtime.host_tools:HostTool",
    "host-function": "runtime.host_tools:HostFunction",
    "read-only": "runtime.host_tools.marking:ReadOnly",
    "note-functions": "memory.agent_memory:_Functions",
    "mcp-server": "tools.mcp_client.client:McpServer",
    "mcp-function": "tools.mcp_client.client:_Function",
    "annotation": "tools.annotations:_Source",
}
#: Pickles of version 0.1.0 name modules directly. These are the ones that have moved since.
_MOVED = {
    "recurgent.runtime.lending": {"Lent": "host-tool", "_HostFunction": "host-function"},
    "recurgent.runtime.spending": {"Usage": "usage"},
    "recurgent.sandbox.classes": {"_rebuild_stand_in": "stand-in"},
    "recurgent.mcp.client": {"McpServer": "mcp-server", "_Function": "mcp-function"},
}


def find(name: str) -> Any:
    if name not in _PLACES:
        raise UsageError(f"This {name} was pickled by a newer Recurgent. Upgrade to load it.")
    module, attribute = _PLACES[name].split(":")
    return getattr(importlib.import_module(f"recurgent.{module}"), attribute)


class MovedModules:
    """An entry for `sys.meta_path`, through which pickle finds the modules that have moved."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update({old: find(name) for old, name in _MOVED[module.__name__].items()})
