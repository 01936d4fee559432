"""Examples decide whether a program is used: doctests, taught examples, and earlier calls."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...errors import ContractViolationError, RecurgentError
from ...programs import doctests
from ...programs.comparison import same
from ...programs.method_store import MethodStore, StoredProgram
from ...programs.program import Program
from ...programs.records import Example
from ...sandbox.shared.wire import Tree, WireError
from ...signatures.previews import call_text, preview
from ...signatures.validation import Mismatch
from .. import execution
from ..bound_call import BoundCall
from ..call import ABSENT, Call, RepairableError
from ..internals import AgentInternals

EXAMPLE_LIMIT = 20_000


@dataclass
class ExampleRun:
    """While it lasts, calls of one method go to a candidate, and none is logged or committed."""

    method_store: MethodStore
    candidate: Program
    outer: ExampleRun | None
    calls: list[Example] = field(default_factory=list)

    def candidate_for(self, bound: BoundCall) -> Program | None:
        if bound.method_store is self.method_store:
            return self.candidate
        return self.outer.candidate_for(bound) if self.outer else None


class Disagreement(Exception):
    def __init__(self, text: str, crashed: bool) -> None:
        super().__init__(text)
        self.crashed = crashed


def verify(
    bound: BoundCall, program: Program, replacing: StoredProgram | None = None
) -> list[Example]:
    """Raise a Fault unless `program` passes everything. Gives the calls that doctests made."""
    try:
        for example in bound.method_store.record.taught:
            replay(bound.internals, bound.method_store, program, example, "taught example")
        passed = run_doctests(bound.internals, bound.method_store, program)
        if replacing:
            _hold_to_earlier_calls(bound, program, replacing)
    except Disagreement as disagreement:
        raise _violation(bound, program, disagreement) from None
    return passed


def verify_stored(bound: BoundCall, stored: StoredProgram) -> None:
    """For a program that was edited, or has examples that it has not met yet."""
    passed = verify(bound, stored.program)
    stored.is_verified = True
    if not bound.internals.settings.frozen:
        bound.method_store.mark_verified(stored, passed)


def run_doctests(
    internals: AgentInternals, method_store: MethodStore, program: Program
) -> list[Example]:
    declared = internals.declaration.methods.get(method_store.key.method)
    if declared is None or ">>>" not in declared.doc:
        return []
    with _example_run(internals, method_store, program) as example_run:
        fresh = internals.clone({})
        fresh.initialise()
        failure = doctests.first_failure(declared, fresh.agent)
    if failure:
        raise Disagreement(failure, crashed=False)
    return example_run.calls


def run_candidate(bound: BoundCall, candidate: Program) -> Any:
    try:
        value, tree = execution.run(bound, candidate)
    except RepairableError as fault:
        raise fault.error from None
    example_run = bound.call.example_run
    if (
        example_run
        and example_run.method_store is bound.method_store
        and (example := _as_example(bound, bound.packed, tree))
    ):
        example_run.calls.append(example)
    return value


def replay(
    internals: AgentInternals,
    method_store: MethodStore,
    program: Program,
    example: Example,
    kind: str,
) -> None:
    """Raise a Disagreement unless `program` does what the example says."""
    method, unpack = method_store.key.method, internals.codec.unpack
    contract = internals.contract(method)
    for known in contract.classes:
        internals.codec.classes.pack(known)
    with _example_run(internals, method_store, program), Call(internals) as scope:
        # The example's state lies over the agent's, in case this program reads more of it.
        clone = internals.clone(scope.snapshot(internals))
        try:
            before = {key: _unpacked(internals, found) for key, found in example.state.items()}
            args, kwargs = unpack(example.args), {k: unpack(v) for k, v in example.kwargs.items()}
            expected = contract.check(unpack(example.returns), delivered=False)
        except (WireError, Mismatch):
            return  # The classes have changed since, so it says nothing about today's calls.
        clone.state = {key: v for key, v in (clone.state | before).items() if v is not ABSENT}
        shown = f"the {kind} {call_text(method, args, kwargs)}"
        shown += "".join(f", with {k} = {preview(v)}" for k, v in before.items() if v is not ABSENT)
        try:
            got = clone.agent._perform(method, tuple(args), kwargs)
        except RecurgentError as error:
            if error.error_type not in doctests.PROGRAM_FAILURES:
                raise
            raise Disagreement(
                f"{shown}: expected {preview(expected)}, got {error}", True
            ) from None
        if not same(expected, got, loosely=contract.is_stored):
            raise Disagreement(f"{shown}: expected {preview(expected)}, got {preview(got)}", False)
        if example.changes is not None:
            _compare_state(scope, clone, example.changes, shown)


def remember(
    bound: BoundCall, stored: StoredProgram, tree: Tree, forced_repair: bool = False
) -> None:
    """Keep a successful call, if running it again must give the same."""
    remember_all(bound, stored, [(bound.packed, tree)], forced_repair)


def remember_all(
    bound: BoundCall, stored: StoredProgram, calls: list[Any], forced_repair: bool = False
) -> None:
    if bound.internals.settings.frozen or bound.call.example_run:
        return
    stored.calls_to_watch = max(stored.calls_to_watch - len(calls), 0)
    made = filter(None, (_as_example(bound, packed, tree) for packed, tree in calls))
    if new := [example for example in made if example.question not in stored.questions_seen]:
        bound.method_store.add_calls(stored, new, forced_repair)


def _hold_to_earlier_calls(bound: BoundCall, program: Program, old: StoredProgram) -> None:
    internals, method_store = bound.internals, bound.method_store

    def old_program_fails(example: Example) -> Disagreement | None:
        try:
            replay(internals, method_store, old.program, example, "")
        except Disagreement as disagreement:
            return disagreement
        return None

    # A program that answers a taught example wrongly has no say in what is right.
    if any((d := old_program_fails(e)) and not d.crashed for e in method_store.record.taught):
        method_store.drop_calls(old.entry.slot)
    for example in method_store.calls(old.entry.slot):
        try:
            replay(internals, method_store, program, example, "earlier call")
        except Disagreement:
            # Nor can it regress where the old one, edited since perhaps, does no better.
            if not old_program_fails(example):
                raise


def _compare_state(
    scope: Call, clone: AgentInternals, changes: dict[str, list[Tree]], shown: str
) -> None:
    written = scope.writes.get(clone, {})
    # A new key, such as a cache, harms no earlier caller.
    for key in {*changes, *(written.keys() & clone.state.keys())}:
        expected = _unpacked(clone, changes[key]) if key in changes else clone.state[key]
        got = scope.peek(clone, key)
        if not same(expected, got):
            wanted, left = ("nothing" if v is ABSENT else preview(v) for v in (expected, got))
            raise Disagreement(f"{shown}: expected {key} to end as {wanted}, got {left}", False)


def _as_example(bound: BoundCall, packed: Any, returns: Tree) -> Example | None:
    call, internals = bound.call, bound.internals
    if call.is_impure:
        return None
    changes = call.writes.get(internals, {})
    before = call.parent.snapshot(internals) if call.parent else internals.state
    values = {key: before.get(key, ABSENT) for key in sorted(call.keys_read)}
    try:
        states = packed_state(internals, values), packed_state(internals, changes)
        example = Example(packed[0], packed[1], returns, *states)
    except WireError:
        return None
    return example if is_storable(internals, example, EXAMPLE_LIMIT) else None


def is_storable(internals: AgentInternals, example: Example, limit: int) -> bool:
    text = json.dumps(vars(example))
    return len(text) <= limit and '"$": "agent"' not in text and internals.redact(text) == text


def packed_state(internals: AgentInternals, values: dict[str, Any]) -> dict[str, list[Tree]]:
    return {key: [] if v is ABSENT else [internals.codec.pack(v)] for key, v in values.items()}


def _unpacked(internals: AgentInternals, found: list[Tree]) -> Any:
    return internals.codec.unpack(found[0]) if found else ABSENT


def _violation(bound: BoundCall, program: Program, disagreement: Disagreement) -> RepairableError:
    message = f"{bound.internals.label}.{bound.method} fails {disagreement}"
    return RepairableError(ContractViolationError(bound.internals.redact(message)), program.code)


@contextmanager
def _example_run(
    internals: AgentInternals, method_store: MethodStore, candidate: Program
) -> Iterator[ExampleRun]:
    with Call(internals) as scope:
        scope.example_run = ExampleRun(method_store, candidate, scope.example_run)
        try:
            yield scope.example_run
        finally:
            scope.roll_back()
