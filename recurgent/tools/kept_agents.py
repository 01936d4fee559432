"""Agents that outlive the server. Only roles and state are kept: settings are the caller's."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from ..errors import DeniedError, UsageError
from ..runtime import dispatch
from ..runtime.agent import Agent
from ..runtime.call import Call, current
from ..runtime.internals import AgentInternals
from ..runtime.transaction import ABSENT
from ..sandbox.shared.data_trees import as_json
from ..sandbox.shared.grants import Grants
from ..sandbox.shared.wire import Codec, Tree, WireError, tagged
from ..settings import Budget, home, stricter
from ..settings.parsing import RESTRAINTS
from ..signatures.declaration import RESERVED
from ..signatures.validation import jsonable
from ..storage.database import Database
from ..storage.locks import attempted
from . import context
from .errors import ToolError

STATE_LIMIT = 64 * 2**20
WAIT_SECONDS = 600

_MIGRATIONS = [
    # `family` is JSON: the agent, then each agent that its state leads to.
    """CREATE TABLE agents (
        id TEXT PRIMARY KEY,
        role TEXT NOT NULL,
        family TEXT NOT NULL,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    )""",
    # Version 2 has whole values in `recent_calls`, and two more fields. Older rows read as is.
    "",
]
_LIMITS = ("timeout", "request_timeout", "max_memory_mb")


def create(role: str, state: dict[str, Any], settings: dict[str, Any]) -> str:
    internals = Agent(role, **settings).remember(**state)._internals
    agent_id = f"agent-{os.urandom(8).hex()}"
    family = Call(internals).run(_Family(internals).dump)
    with _database().writing() as connection:
        connection.execute(
            "INSERT INTO agents (id, role, family) VALUES (?, ?, ?)",
            [agent_id, internals.label, family],
        )
    return agent_id


def call(
    agent_id: str, method: str, args: list[Any], kwargs: dict[str, Any], settings: dict[str, Any]
) -> Any:
    """The method's value as JSON data. The state is stored only if the call succeeds."""
    if method.startswith("_") or method in RESERVED:
        raise UsageError(f"`{method}` cannot be a method's name.")
    _stored(agent_id)  # This refuses an unknown id before it names a lock file.
    with _exclusive(agent_id):
        before = _stored(agent_id)
        members = json.loads(before)
        internals = Agent(members[0]["role"], **settings)._internals
        _Family(internals).load(members)
        answer, after = Call(internals).run(_perform, method, args, kwargs)
        with _database().writing() as connection:
            connection.execute("UPDATE agents SET family = ? WHERE id = ?", [after, agent_id])
    return answer


def _perform(scope: Call, method: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, str]:
    """The value, and the family as it is afterwards."""
    value = scope.transaction.peek(scope.internals, method)
    if value is ABSENT:
        value = dispatch.invoke(scope.internals, method, tuple(args), kwargs)
    elif args or kwargs:
        raise UsageError(f"`{method}` is in the state: it can be read, but not called.")
    return jsonable(value), _Family(scope.internals).dump(scope)


def _stored(agent_id: str) -> str:
    for row in _database().query("SELECT family FROM agents WHERE id = ?", [agent_id]):
        return str(row["family"])
    newest = _database().query("SELECT id, role FROM agents ORDER BY rowid DESC LIMIT 10")
    raise ToolError(
        "AGENT_NOT_FOUND",
        f"No agent has the id {agent_id!r}.",
        details={"newest_agents": [{"agent_id": row["id"], "role": row["role"]} for row in newest]},
        recovery_suggestions=["Use an `agent_id` that create-agent returned."],
    )


def _database() -> Database:
    return _database_at(home(platformdirs.user_data_path) / "agents.db")


@functools.lru_cache(maxsize=4)
def _database_at(path: Path) -> Database:
    return Database(path, _MIGRATIONS)


@contextmanager
def _exclusive(agent_id: str) -> Iterator[None]:
    """Lock one agent, and not the database, because a call may wait minutes for a model."""
    lock, started = _database().path.with_name("agent-locks") / agent_id, time.monotonic()
    while (waited := time.monotonic() - started) < WAIT_SECONDS:
        with attempted(lock, seconds=0.2) as is_ours:
            if is_ours:
                yield
                return
        context.progress(waited, None, "waiting for another call to this agent")
        if outer := current.get():
            outer.check()
    raise ToolError("AGENT_BUSY", f"Another call has held {agent_id} for {WAIT_SECONDS} seconds.")


class _Family(Codec):
    """An agent and those in its state, which refer to each other by position."""

    def __init__(self, root: AgentInternals) -> None:
        super().__init__()
        self._root, self._members = root, [root]

    def dump(self, scope: Call) -> str:
        try:
            # The list grows as children are met.
            text = as_json([self._member(internals, scope) for internals in self._members])
        except WireError as error:
            raise UsageError(f"The state cannot be kept: {error}.") from None
        if len(text) > STATE_LIMIT:
            raise UsageError(f"An agent's state may take {STATE_LIMIT:,} bytes as JSON.")
        return text

    def load(self, members: list[dict[str, Any]]) -> None:
        self._members += map(self._child, members[1:])
        for internals, member in zip(self._members, members, strict=True):
            internals.state.update(self.unpack(member["state"]))
            internals.made_by_programs.update(member.get("made_by_programs", ()))
            internals.redact.known.add_all(member.get("secrets", ()))
            internals.recent_calls.extend(member["recent_calls"])

    def pack_other(self, value: Any) -> Tree:
        if not isinstance(value, Agent):
            return super().pack_other(value)
        if value._internals not in self._members:
            self._members.append(value._internals)
        return tagged("agent", self._members.index(value._internals))

    def unpack_agent(self, reference: Tree) -> Agent:
        return self._members[reference].agent

    def _member(self, internals: AgentInternals, scope: Call) -> dict[str, Any]:
        ours, roots = vars(internals.settings), vars(self._root.settings)
        names = ("purpose", "deliverable", *RESTRAINTS, *Grants._fields, *_LIMITS)
        own = {name: ours[name] for name in names if ours[name] != roots[name]}
        if ours["tools"] != roots["tools"]:
            own["tools"] = [*internals.host_tools]
        if ours["budget"] != roots["budget"]:
            own["budget"] = vars(internals.settings.budget)
        return {
            "role": internals.role,
            "own_settings": self.pack(own),
            "state": self.pack(state := scope.transaction.snapshot(internals)),
            "secrets": internals.redact.known.within(state),
            "made_by_programs": sorted(internals.made_by_programs),
            "recent_calls": [*internals.recent_calls],
        }

    def _child(self, member: dict[str, Any]) -> AgentInternals:
        """Rebuild a child agent with its own limits and grants, but none beyond the server's."""
        root, own = self._root, self.unpack(member["own_settings"])
        for name in own.keys() & set(Grants._fields):
            own[name] = tuple(item for item in own[name] if self._is_granted(name, item))
        for name in own.keys() & set(_LIMITS):
            own[name] = min(own[name], getattr(root.settings, name))
        if "tools" in own:
            own["tools"] = tuple(f for n, f in root.host_tools.items() if n in own["tools"])
        if "budget" in own:
            limits = vars(root.settings.budget).items()
            # On a tie the server's own value is taken, which knows whether it was chosen.
            own["budget"] = Budget(**{name: min(n, own["budget"][name]) for name, n in limits})
        for name in own.keys() & RESTRAINTS.keys():
            own[name] = stricter(name, own[name], getattr(root.settings, name))
        return root.spawn(Agent, member["role"], dataclasses.replace(root.settings, **own))

    def _is_granted(self, name: str, item: str) -> bool:
        try:
            Grants((), (), (), ())._replace(**{name: (item,)}).require_within(self._root.grants)
        except DeniedError:
            return False
        return True
