"""The tools for agents that last. Their model, grants and budget are always the server's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ..admin import catalog
from ..errors import FrozenError, UsageError
from ..programs.comparison import same
from ..programs.method_store import MethodStore
from ..programs.store import Store
from ..programs.trash import Trash
from ..runtime import dispatch
from ..runtime.agent import Agent, Method
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.functions.operations import teach
from ..runtime.internals import NAME_LIMIT, ROLE_LIMIT, AgentInternals
from ..runtime.kept import database
from ..runtime.kept.keeper import Busy, Keeper
from ..runtime.transaction import ABSENT
from ..settings import Settings
from ..settings.parsing import KEEP_LIMIT
from ..signatures.declaration import RESERVED
from ..signatures.validation import jsonable
from . import context
from .errors import ToolError
from .registry import tool

Value = TypeVar("Value")

EXAMPLE_LIMIT = 100

_KEYS_LISTED = 100
_ID = "agent-0123456789abcdef"
_AgentId = Annotated[
    str, Field(max_length=KEEP_LIMIT, description="From create-agent or list-agents.")
]
_Method = Annotated[
    str, Field(min_length=1, max_length=NAME_LIMIT, description="The method's name.")
]
_Args = Annotated[list[Any] | None, Field(description="Positional arguments.")]
_Kwargs = Annotated[dict[str, Any] | None, Field(description="Keyword arguments.")]


class Created(BaseModel):
    agent_id: str


@tool(
    "create-agent",
    additive=True,
    related=["call-agent"],
    example={"role": "calculator", "state": {"memory": 5}},
)
def create_agent(
    role: Annotated[
        str, Field(pattern=r"\S", max_length=ROLE_LIMIT, description="What the agent is.")
    ],
    state: Annotated[dict[str, Any] | None, Field(description="Values to start with.")] = None,
) -> Created:
    """Make an agent: an object with a role and a state, whose methods a model writes when they
    are first called. It survives restarts of the server.
    """
    # It gets its name last, so that a state which cannot be kept leaves no agent behind.
    internals = Agent(role, **context.settings()).remember(**state or {})._internals
    internals.settings = dataclasses.replace(internals.settings, keep=(name := database.new_name()))
    Keeper(internals, Agent)
    return Created(agent_id=name)


class Example(BaseModel):
    """A call and its right result."""

    model_config = ConfigDict(extra="forbid")

    args: _Args = None
    kwargs: _Kwargs = None
    returns: Any = Field(description="The right result.")


class Called(BaseModel):
    value: Any


@tool(
    "call-agent",
    open_world=True,
    related=["create-agent", "list-agents", "teach-agent"],
    example={"agent_id": _ID, "method": "add", "args": [3]},
)
def call_agent(
    agent_id: _AgentId,
    method: Annotated[
        _Method,
        Field(description="Any name that says what to do. A key of the state gives its value."),
    ],
    args: _Args = None,
    kwargs: _Kwargs = None,
    description: Annotated[
        str | None,
        Field(max_length=ROLE_LIMIT, description="What the method must do. The agent keeps it."),
    ] = None,
    examples: Annotated[
        list[Example] | None,
        Field(max_length=EXAMPLE_LIMIT, description="Calls that its program must get right."),
    ] = None,
) -> Called:
    """Call any method of an agent. A model writes it the first time; after that the kept program
    runs in a sandbox, with no model request. The state changes only if the call succeeds.
    """

    def specify(scope: Call) -> None:
        if description and description.strip():
            _describe(scope.internals, method, description.strip())
        for example in examples or ():
            # A client may send them with every call, by when the state has moved on.
            if not _is_taught(scope.internals, method, example):
                _teach(scope.internals, method, example)

    def perform(scope: Call) -> Any:
        value = scope.transaction.peek(scope.internals, method)
        if value is ABSENT:
            value = dispatch.invoke(scope.internals, method, tuple(args or ()), kwargs or {})
        elif args or kwargs:
            raise UsageError(f"`{method}` is in the state: it can be read, but not called.")
        return jsonable(value)

    internals = _opened(agent_id, method)
    if description or examples:
        _alone(internals, specify)
    return Called(value=_alone(internals, perform))


class Taught(BaseModel):
    example_count: int = Field(description="How many examples the method has now.")


@tool(
    "teach-agent",
    open_world=True,
    related=["call-agent", "forget-program"],
    example={"agent_id": _ID, "method": "slug", "args": ["Two Words"], "returns": "two-words"},
)
def teach_agent(
    agent_id: _AgentId,
    method: _Method,
    returns: Annotated[Any, Field(description="The right result.")],
    args: _Args = None,
    kwargs: _Kwargs = None,
    state: Annotated[
        dict[str, Any] | None,
        Field(description="Entries of the state before that call, if they have changed since."),
    ] = None,
) -> Taught:
    """Correct a method by giving the right result of one call. The next call has the program
    repaired if it disagrees, and every later version must agree too.
    """

    def work(scope: Call) -> int:
        scope.internals.agent.remember(**state or {})
        _teach(scope.internals, method, Example(args=args, kwargs=kwargs, returns=returns))
        scope.transaction.roll_back()
        return sum(len(each.taught) for each in _method_stores(scope.internals, method))

    internals = _opened(agent_id, method)
    _require_unfrozen(internals.settings)
    return Taught(example_count=_alone(internals, work))


class Forgotten(BaseModel):
    files: list[str] = Field(description="The programs that went to the trash.")
    way_back: str


@tool("forget-program", related=["list-programs"], example={"role": "calculator", "method": "add"})
def forget_program(
    method: _Method,
    agent_id: Annotated[
        _AgentId | None, Field(description="An agent; or else give `role`.")
    ] = None,
    role: Annotated[str | None, Field(description="A role, as list-programs has it.")] = None,
) -> Forgotten:
    """Move a method's programs and examples to the trash, so that its next call has it written
    afresh. All agents in that role share them.
    """
    if bool(agent_id) == bool(role):
        raise UsageError("Give either `agent_id` or `role`.")
    settings = Settings.resolve(context.settings(), needed=["store", "frozen"])
    _require_unfrozen(settings)
    role = _opened(agent_id, method).stored_role if agent_id else role
    found = catalog.method_stores(Store.at(settings.store), role, method)
    if any(each.is_protected for each in found):
        raise UsageError(
            f"A person has edited or approved `{method}`, so only a person may remove it, with "
            "`recurgent programs forget`."
        )
    files, trash = [each.path for each in catalog.listings(found)], Trash(found[0].folder)
    for method_store in found:
        method_store.forget(trash)
    return Forgotten(files=files, way_back=trash.way_back())


class ListedAgent(BaseModel):
    agent_id: str
    role: str
    state_keys: list[str]
    methods: list[str] = Field(description="Those that have a program or an example.")
    descriptions: dict[str, str]


class ListedAgents(BaseModel):
    agents: list[ListedAgent] = Field(description="The newest first.")
    total_count: int


@tool("list-agents", read_only=True, related=["call-agent"], example={})
def list_agents(
    limit: Annotated[int, Field(ge=1, le=1000, description="How many at most.")] = 50,
) -> ListedAgents:
    """List this project's lasting agents, from create-agent and from Python's `keep`."""
    settings = Settings.resolve(context.settings(), needed=["store"])
    rows, agents = database.newest(settings.project, limit), []
    for row in rows:
        internals = _opened(row["name"])
        agents.append(
            ListedAgent(
                agent_id=row["name"],
                role=internals.label,
                state_keys=[*map(internals.redact, internals.state)][:_KEYS_LISTED],
                methods=sorted(
                    {
                        each.key.method
                        for each in internals.store.method_stores(internals.stored_role)
                    }
                ),
                descriptions=internals.descriptions,
            )
        )
    return ListedAgents(agents=agents, total_count=rows[0]["total"] if rows else 0)


def _opened(agent_id: str, method: str = "") -> AgentInternals:
    if method.startswith("_") or method in RESERVED:
        raise UsageError(f"`{method}` cannot be a method's name.")
    project = Settings.resolve(context.settings(), needed=()).project
    if database.Row(agent_id, project).revision() is None:
        newest = [
            {"agent_id": it["name"], "role": it["role"]} for it in database.newest(project, 10)
        ]
        raise ToolError(
            "AGENT_NOT_FOUND",
            f"No agent has the id {agent_id!r}.",
            details={"newest_agents": newest},
            recovery_suggestions=["Use an `agent_id` that create-agent or list-agents returned."],
        )
    return Agent(**context.settings(), keep=agent_id)._internals


def _alone(internals: AgentInternals, work: Callable[[Call], Value]) -> Value:
    """The agent is stored when `work` ends, even if that is a part of a longer call."""

    def waiting(seconds: float) -> None:
        context.progress(seconds, None, "waiting for another call to this agent")

    assert internals.keeper
    try:
        return internals.keeper.run_alone(work, waiting)
    except Busy as error:
        raise ToolError("AGENT_BUSY", str(error)) from None


def _describe(internals: AgentInternals, method: str, description: str) -> None:
    """The examples stay with the method, as they do when a docstring changes."""
    before = [(each.key[2:4], each.taught) for each in _method_stores(internals, method)]
    internals.describe(method, description)
    for shape, taught in () if internals.settings.frozen else before:
        if not (method_store := internals.method_store(method, shape)).taught:
            for each in taught:
                if each.example:
                    method_store.teach_or_keep_in_memory(each.whole())


def _method_stores(internals: AgentInternals, method: str) -> list[MethodStore]:
    found = internals.method_stores(method)
    return [each for each in found if each.key == internals.key(method, each.key[2:4])]


def _is_taught(internals: AgentInternals, method: str, example: Example) -> bool:
    bound = Call(internals, method).run(BoundCall, tuple(example.args or ()), example.kwargs or {})
    wanted = [*bound.packed, internals.codec.pack(example.returns)]
    known = (each.example for each in bound.method_store.taught)
    return any(it and same([it.args, it.kwargs, it.returns], wanted) for it in known)


def _teach(internals: AgentInternals, method: str, example: Example) -> None:
    handle = Method(internals.agent, method)
    teach(handle, example.args or (), example.kwargs, returns=example.returns)


def _require_unfrozen(settings: Settings) -> None:
    if settings.frozen:
        raise FrozenError("The server is frozen, so its programs and examples cannot be changed.")
