"""Python objects whose methods a model writes once, a sandbox runs, and a store keeps."""

import sys
from typing import TYPE_CHECKING

from . import lazy, pickled_names, pickling
from .runtime import extensions

if TYPE_CHECKING:
    from . import reasoning as reasoning
    from . import testing as testing
    from . import tools as tools
    from .auditing.operations import audit as audit
    from .auditing.operations import review as review
    from .batch.mapping import map as map
    from .distilling.operations import Distilled as Distilled
    from .distilling.operations import distill as distill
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
    from .runtime.functions.awaitable import aio as aio
    from .runtime.functions.operations import ask as ask
    from .runtime.functions.operations import teach as teach
    from .runtime.functions.operations import usage as usage
    from .runtime.functions.plain import function as function
    from .runtime.functions.plain import judge as judge
    from .runtime.functions.streaming import stream as stream
    from .runtime.host_tools.marking import read_only as read_only
    from .runtime.llm.spending import Usage as Usage
    from .settings import Budget as Budget
    from .settings import default_log_path as default_log_path
    from .tools.mcp_client.client import McpServer as McpServer
else:
    # A sandbox worker and an editor hook import this package too, and need almost none of it.
    lazy.export(
        __name__,
        {
            "": "reasoning testing tools",
            "auditing.operations": "audit review",
            "batch.mapping": "map",
            "distilling.operations": "Distilled distill",
            "errors": "BudgetExceededError ContractViolationError DeniedError ExecutionError "
            "FrozenError InvalidCodeError ProgramTimeoutError ProviderError RecurgentError Refused "
            "UsageError",
            "exporting": "export",
            "memory.codebase.curator": "Curator",
            "memory.librarian": "Librarian",
            "runtime.agent": "Agent Outcome",
            "runtime.functions.awaitable": "aio",
            "runtime.functions.operations": "ask teach usage",
            "runtime.host_tools.marking": "read_only",
            "runtime.llm.spending": "Usage",
            "runtime.functions.plain": "function judge",
            "runtime.functions.streaming": "stream",
            "settings": "Budget default_log_path",
            "tools.mcp_client.client": "McpServer",
        },
    )
    globals()["__all__"].remove("map")  # A star import must leave the builtin alone.


def _wiring() -> extensions.Extensions:
    from . import wiring

    return wiring


extensions.load = _wiring
pickling.find = pickled_names.find
sys.meta_path.append(pickled_names.MovedModules())
