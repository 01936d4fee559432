"""What a successful call leaves in the store: its program, and itself as a test for repairs."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ..programs import quoting, records
from ..programs.method_store import StoredProgram
from ..programs.program import Program
from ..programs.records import Change, Example, Terms, Version
from ..programs.versions import Waiting
from ..sandbox.shared import data_trees
from ..sandbox.shared.wire import Tree, WireError, holds_agent
from ..signatures import outlines
from ..signatures.class_facts import class_facts
from ..signatures.secret_values import is_in_tree
from ..storage.redaction import MASK
from . import approval, fit, masking
from .attempts import Attempt
from .bound_call import BoundCall, Packed
from .call import Call
from .fit import evolution, purposes
from .internals import AgentInternals
from .transaction import ABSENT

_STATE_KEYS_SHOWN = 100


def store(bound: BoundCall, attempt: Attempt, existing: fit.Misfit | None) -> StoredProgram | None:
    """Store the attempt's program, unless it quotes a secret, since stores get committed.

    Raises if it would replace or amend a program that a person has edited or approved.
    """
    program, passed, method_store = attempt.program, attempt.passed, bound.method_store
    assert program and passed
    change = _change(bound, attempt, existing)
    if change is None:
        if approval.is_needed(bound, program):
            raise approval.unkept_error(bound)
        return None
    approval.explain(bound, change, existing)
    for_new_state = existing is not None and existing.reason is fit.Reason.STATE
    kept = method_store.keep(program, change, passed, for_new_state)
    if isinstance(kept, Waiting):
        raise approval.waiting_error(bound, kept)
    evolution.note_served(bound)
    return kept


def _change(bound: BoundCall, attempt: Attempt, existing: fit.Misfit | None) -> Change | None:
    internals, program, replacing = bound.internals, attempt.program, attempt.replaces
    assert program and attempt.passed
    redact = masking.masker(bound.call)
    if redact.code(program.code) != program.code:
        return None
    is_redeclared = fit.is_redeclared(bound, existing)
    slots = [*map(str, program.ignored(bound.shape))]
    taught = (each.example for each in bound.method_store.taught)
    examples = [*attempt.passed.calls, *filter(None, taught)]
    if not replacing:
        slots += _quoted(bound, program, examples)
    if bound.shared_purpose:
        slots += purposes.copied(bound, program)
    if existing and is_redeclared:
        replacing = existing.stored
    # Even the digest of a password gives it away, to anyone who tries a list of them.
    pinned = {s: masking.as_shown(bound.call, s, tree) for s, tree in bound.inputs(slots).items()}
    if any(redact.tree(tree) != tree for tree in pinned.values()):
        return None
    version = Version(
        written=program.id,
        model=internals.model,
        needs=sorted(program.state_read & bound.call.transaction.before(internals).keys()),
        only_for={slot: records.pin(tree) for slot, tree in pinned.items()},
        confirmed=fit.confirmed(bound, program, examples),
        subclass=evolution.subclass(bound),
    )
    terms, slot = Terms.of(bound.method_store.key), replacing.entry.slot if replacing else 0
    return Change(terms, version, _owner(bound), slot, is_redeclared)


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
    parts = [*packed, returns, *states, changed or None]
    if (size := data_trees.raw_size(parts)) > data_trees.RECORDED_BYTES:
        return None
    return Example(*(data_trees.storable(parts) if size else parts))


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
    return is_in_tree(internals.redact, tree, key)


def packed_state(internals: AgentInternals, values: dict[str, Any]) -> dict[str, list[Tree]]:
    return {key: [] if v is ABSENT else [internals.codec.pack(v)] for key, v in values.items()}


def _owner(bound: BoundCall) -> dict[str, Any]:
    """What `check` and `export` must know of a typed agent's class when they do not have it."""
    internals, owner = bound.internals, bound.method_store.record.owner
    declaration, origin = internals.declaration, internals.origin(bound.method)
    if not origin or not origin.is_owner(owner, has_same_role=True):
        return owner  # Another class has the same declaration, and was the first to store it.
    return {
        **origin.owner,
        **class_facts(bound.contract, declaration, type(internals.agent)),
        "on_host": sorted([*declaration.on_host, *declaration.computed]),
        "defaults": {
            key: MASK if is_secret(internals, key, value) else outlines.literal(value)
            for key, value in declaration.fresh_state().items()
        },
    }
