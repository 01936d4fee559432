"""What a successful call leaves in the store: its program, and itself as a test for repairs."""

from __future__ import annotations

import datetime
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ..programs import quoting, records
from ..programs.method_store import StoredProgram
from ..programs.program import Program
from ..programs.records import Example, Version
from ..sandbox.shared.wire import Tree, WireError, holds_agent
from ..signatures import outlines
from ..storage.redaction import MASK
from . import fit, masking
from .attempts import Attempt
from .bound_call import BoundCall, Packed
from .call import Call
from .internals import AgentInternals
from .transaction import ABSENT

_STATE_KEYS_SHOWN = 100


def store(bound: BoundCall, attempt: Attempt, existing: fit.Misfit | None) -> StoredProgram | None:
    """Store the attempt's program, unless it quotes a secret, since stores get committed."""
    internals, program, passed = bound.internals, attempt.program, attempt.passed
    replacing = attempt.replaces
    assert program and passed
    redact = masking.masker(bound.call)
    if redact.code(program.code) != program.code:
        return None
    slots = [*map(str, program.ignored(bound.shape))]
    examples = [*passed.calls, *bound.method_store.record.taught]
    if not replacing:
        slots += _quoted(bound, program, examples)
    # Even the digest of a password gives it away, to anyone who tries a list of them.
    pinned = {s: masking.as_shown(bound.call, s, tree) for s, tree in bound.inputs(slots).items()}
    if any(redact.tree(tree) != tree for tree in pinned.values()):
        return None
    version = Version(
        needs=sorted(program.state_read & bound.call.transaction.before(internals).keys()),
        only_for={slot: records.pin(tree) for slot, tree in pinned.items()},
        model=internals.model,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        written=program.id,
        confirmed=fit.confirmed(bound, program, examples),
    )
    for_new_state = existing is not None and existing.reason is fit.Reason.STATE
    owner = _owner(internals)
    return bound.method_store.keep(program, version, passed, owner, replacing, for_new_state)


def _quoted(bound: BoundCall, program: Program, examples: list[Example]) -> list[str]:
    """The inputs that the program has a copy of, unless it has also served other values."""
    names = {str(slot): name for slot, (name, _) in program.places(bound.shape).items()}
    state = bound.call.transaction.before(bound.internals)
    # A number in the state is as likely to be a default of the program's own.
    tables = (key for key, value in state.items() if isinstance(value, list | tuple | set | dict))
    names |= {f"self.{key}": key for key in itertools.islice(tables, _STATE_KEYS_SHOWN)}
    values = records.by_slot(bound.args, bound.kwargs)
    values |= {slot: state[key] for slot, key in names.items() if slot not in values}
    quoted = (slot for slot in names if quoting.quotes(program, values[slot], names[slot]))
    pins = {slot: records.pin(tree) for slot, tree in bound.inputs(quoted).items()}
    served = [
        each.only_for for each in bound.method_store.programs() if each.program.is_like(program)
    ]
    served += [{slot: records.pin(tree) for slot, tree in e.places.items()} for e in examples]
    return [
        slot for slot, pin in pins.items() if all(each.get(slot, pin) == pin for each in served)
    ]


def record_calls(
    bound: BoundCall,
    stored: StoredProgram,
    calls: Sequence[tuple[Packed, Tree]],
    changed_program: bool = False,
) -> None:
    """Keep successful calls with their results, if running them again must give the same."""
    if not (bound.internals.settings.frozen or bound.call.example_run):
        examples = [as_example(bound, packed, tree) for packed, tree in calls]
        may_store = functools.partial(is_storable, bound.call, stored.program)
        bound.method_store.calls.add(stored.entry.slot, examples, may_store, changed_program)


def as_example(bound: BoundCall, packed: Packed, returns: Tree) -> Example | None:
    """The call with the state that it read and wrote, if it is repeatable."""
    call, internals = bound.call, bound.internals
    if call.transaction.is_impure or len(call.agents) > 1:
        return None
    before, changes = call.transaction.before(internals), call.transaction.writes.get(internals, {})
    values = {key: before.get(key, ABSENT) for key in sorted(call.keys_read)}
    try:
        states = packed_state(internals, values), packed_state(internals, changes)
    except WireError:
        return None
    changed = {str(slot): tree for slot, tree in call.transaction.argument_changes.items()}
    return Example(*packed, returns, *states, changed or None)


def is_storable(call: Call, program: Program | None, example: Example) -> bool:
    """Whether it holds no agent and no secret. The program's parameters name its arguments."""
    has_agent = holds_agent([*vars(example).values()])
    return not (has_agent or masking.holds_secret(call, example, program))


def is_secret(internals: AgentInternals, key: str, value: Any) -> bool:
    """Whether this entry of the state is a secret, or holds one."""
    try:
        tree = internals.codec.pack(value)
    except WireError:
        tree = repr(value)
    return bool(internals.redact.tree(tree, key) != tree)


def packed_state(internals: AgentInternals, values: dict[str, Any]) -> dict[str, list[Tree]]:
    return {key: [] if v is ABSENT else [internals.codec.pack(v)] for key, v in values.items()}


def _owner(internals: AgentInternals) -> dict[str, Any]:
    """What `check` and `export` must know of a typed agent's class when they do not have it."""
    declaration = internals.declaration
    if not declaration.name:
        return {}
    return {
        "name": declaration.name,
        "on_host": sorted([*declaration.on_host, *declaration.computed]),
        "defaults": {
            key: MASK if is_secret(internals, key, value) else outlines.literal(value)
            for key, value in declaration.fresh_state().items()
        },
    }
