"""What a successful call leaves in the store: its program, and itself as a test for repairs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ..programs.method_store import StoredProgram, new_version
from ..programs.records import Example
from ..sandbox.shared.wire import Tree, WireError
from ..signatures import outlines
from .attempts import Attempt
from .bound_call import BoundCall, Packed
from .internals import AgentInternals
from .transaction import ABSENT

EXAMPLE_LIMIT = 20_000


def store(
    bound: BoundCall, attempt: Attempt, replacing: StoredProgram | None
) -> StoredProgram | None:
    """Store the attempt's program, unless it quotes a key: the store is meant to be committed."""
    internals, program = bound.internals, attempt.program
    if program is None or internals.redact(program.code) != program.code:
        return None
    needs = sorted(program.state_read & bound.call.transaction.before(internals).keys())
    version = new_version(program, needs, bound.pins(program.ignored(bound.shape)), internals.model)
    owner = _owner(internals)
    return bound.method_store.keep(program, version, [*attempt.examples], owner, replacing)


def record_calls(
    bound: BoundCall,
    stored: StoredProgram,
    calls: Sequence[tuple[Packed, Tree]],
    forced_repair: bool = False,
) -> None:
    """Store successful calls with their results, if running them again must give the same."""
    if bound.internals.settings.frozen or bound.call.example_run:
        return
    stored.calls_to_watch = max(stored.calls_to_watch - len(calls), 0)
    made = filter(None, (as_example(bound, packed, tree) for packed, tree in calls))
    if new := [example for example in made if example.question not in stored.questions_seen]:
        bound.method_store.add_calls(stored, new, forced_repair)


def as_example(bound: BoundCall, packed: Packed, returns: Tree) -> Example | None:
    """The call with the state that it read and wrote, if it is repeatable and may be stored."""
    transaction, internals = bound.call.transaction, bound.internals
    if transaction.is_impure:
        return None
    before, changes = transaction.before(internals), transaction.writes.get(internals, {})
    values = {key: before.get(key, ABSENT) for key in sorted(bound.call.keys_read)}
    try:
        states = packed_state(internals, values), packed_state(internals, changes)
    except WireError:
        return None
    example = Example(*packed, returns, *states)
    return example if is_storable(internals, example, EXAMPLE_LIMIT) else None


def is_storable(internals: AgentInternals, example: Example, limit: int) -> bool:
    text = json.dumps(vars(example))
    return len(text) <= limit and '"$": "agent"' not in text and internals.redact(text) == text


def packed_state(internals: AgentInternals, values: dict[str, Any]) -> dict[str, list[Tree]]:
    return {key: [] if v is ABSENT else [internals.codec.pack(v)] for key, v in values.items()}


def _owner(internals: AgentInternals) -> dict[str, Any]:
    """What `check` and `export` must know of a typed agent's class when they do not have it."""
    declaration = internals.declaration
    if not declaration.name:
        return {}
    defaults = {key: outlines.literal(value) for key, value in declaration.fresh_state().items()}
    return {
        "name": declaration.name,
        "on_host": sorted([*declaration.on_host, *declaration.computed]),
        "defaults": {key: internals.redact(text) for key, text in defaults.items()},
    }
