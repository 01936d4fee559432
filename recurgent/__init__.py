"""Python objects whose methods a model writes once, a sandbox runs, and a store keeps."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import reasoning as reasoning
    from . import testing as testing
    from . import tools as tools
    from .batch.mapping import map as map
    from .errors import BudgetExceededError as BudgetExceededError
    from .errors import ContractViolationError as ContractViolationError
    from .errors import DeniedError as DeniedError
    from .errors import ExecutionError as ExecutionError
    from .errors import FrozenError as FrozenError
    from .errors import InvalidCodeError as InvalidCodeError
    from .errors import ProgramTimeoutError as ProgramTimeoutError
    from .errors import ProviderError as ProviderError
    from .errors import RecurgentError as RecurgentError
    from .errors import Refused as Refused
    from .errors import UsageError as UsageError
    from .exporting import export as export
    from .memory.codebase.curator import Curator as Curator
    from .memory.librarian import Librarian as Librarian
    from .runtime.agent import Agent as Agent
    from .runtime.agent import Outcome as Outcome
    from .runtime.awaitable import aio as aio
    from .runtime.functions import ask as ask
    from .runtime.functions import teach as teach
    from .runtime.functions import usage as usage
    from .runtime.llm.spending import Usage as Usage
    from .settings import Budget as Budget
    from .settings import default_log_path as default_log_path
    from .signatures.declaration import judge as judge
    from .tools.mcp_client.client import McpServer as McpServer

# Loaded on first use: a sandbox worker imports this package too, and needs almost none of it.
_HOMES = {
    name: module
    for module, names in {
        "errors": "BudgetExceededError ContractViolationError DeniedError ExecutionError "
        "FrozenError InvalidCodeError ProgramTimeoutError ProviderError RecurgentError Refused "
        "UsageError",
        "tools.mcp_client.client": "McpServer",
        "memory.codebase.curator": "Curator",
        "memory.librarian": "Librarian",
        "runtime.agent": "Agent Outcome",
        "runtime.awaitable": "aio",
        "batch.mapping": "map",
        "signatures.declaration": "judge",
        "exporting": "export",
        "runtime.functions": "ask teach usage",
        "runtime.llm.spending": "Usage",
        "settings": "Budget default_log_path",
    }.items()
    for name in names.split()
}

_PACKAGES = ("reasoning", "testing", "tools")

if not TYPE_CHECKING:
    # `map` stays out, so that a star import leaves the builtin alone.
    __all__ = sorted(_HOMES.keys() - {"map"})

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(
            importlib.import_module(f".{_HOMES[name]}", __name__), name
        )
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, *_PACKAGES})
