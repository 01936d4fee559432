"""Examples decide whether a program is used: doctests, taught examples, and earlier calls."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..errors import ContractViolationError, RecurgentError
from ..sandbox.wire import Tree, WireError
from . import doctests, execution
from .call import ABSENT, Call, Fault
from .comparison import same
from .core import Core
from .previews import call_text, preview
from .program import Program
from .records import Example
from .shelf import Kept, Shelf
from .task import Task
from .validation import Mismatch

EXAMPLE_LIMIT = 20_000


@dataclass
class Trial:
    """While it lasts, calls of one method go to a candidate, and none is logged or committed."""

    shelf: Shelf
    candidate: Program
    outer: Trial | None
    calls: list[Example] = field(default_factory=list)

    def candidate_for(self, task: Task) -> Program | None:
        if task.shelf is self.shelf:
            return self.candidate
        return self.outer.candidate_for(task) if self.outer else None


class Disagreement(Exception):
    def __init__(self, text: str, crashed: bool) -> None:
        super().__init__(text)
        self.crashed = crashed


def verify(task: Task, program: Program, replacing: Kept | None = None) -> list[Example]:
    """Raise a Fault unless `program` passes everything. Gives the calls that doctests made."""
    try:
        for example in task.shelf.record.taught:
            replay(task.core, task.shelf, program, example, "taught example")
        passed = run_doctests(task.core, task.shelf, program)
        if replacing:
            _hold_to_earlier_calls(task, program, replacing)
    except Disagreement as disagreement:
        raise _violation(task, program, disagreement) from None
    return passed


def verify_kept(task: Task, kept: Kept) -> None:
    """For a program that was edited, or has examples that it has not met yet."""
    passed = verify(task, kept.program)
    kept.is_verified = True
    if not task.core.settings.frozen:
        task.shelf.mark_verified(kept, passed)


def run_doctests(core: Core, shelf: Shelf, program: Program) -> list[Example]:
    declared = core.declaration.methods.get(shelf.key.method)
    if declared is None or ">>>" not in declared.doc:
        return []
    with _trial(core, shelf, program) as trial:
        fresh = core.twin({})
        fresh.initialise()
        failure = doctests.first_failure(declared, fresh.agent)
    if failure:
        raise Disagreement(failure, crashed=False)
    return trial.calls


def run_candidate(task: Task, candidate: Program) -> Any:
    try:
        value, tree = execution.run(task, candidate)
    except Fault as fault:
        raise fault.error from None
    trial = task.call.trial
    if trial and trial.shelf is task.shelf and (example := _as_example(task, task.packed, tree)):
        trial.calls.append(example)
    return value


def replay(core: Core, shelf: Shelf, program: Program, example: Example, kind: str) -> None:
    """Raise a Disagreement unless `program` does what the example says."""
    method, unpack = shelf.key.method, core.codec.unpack
    contract = core.contract(method)
    for known in contract.classes:
        core.codec.classes.pack(known)
    with _trial(core, shelf, program), Call(core) as scope:
        # The example's state lies over the agent's, in case this program reads more of it.
        twin = core.twin(scope.snapshot(core))
        try:
            before = {key: _unpacked(core, found) for key, found in example.state.items()}
            args, kwargs = unpack(example.args), {k: unpack(v) for k, v in example.kwargs.items()}
            expected = contract.check(unpack(example.returns), delivered=False)
        except (WireError, Mismatch):
            return  # The classes have changed since, so it says nothing about today's calls.
        twin.state = {key: v for key, v in (twin.state | before).items() if v is not ABSENT}
        shown = f"the {kind} {call_text(method, args, kwargs)}"
        shown += "".join(f", with {k} = {preview(v)}" for k, v in before.items() if v is not ABSENT)
        try:
            got = twin.agent._perform(method, tuple(args), kwargs)
        except RecurgentError as error:
            if error.error_type not in doctests.PROGRAM_FAILURES:
                raise
            raise Disagreement(
                f"{shown}: expected {preview(expected)}, got {error}", True
            ) from None
        if not same(expected, got, loosely=contract.is_stored):
            raise Disagreement(f"{shown}: expected {preview(expected)}, got {preview(got)}", False)
        if example.changes is not None:
            _compare_state(scope, twin, example.changes, shown)


def remember(task: Task, kept: Kept, tree: Tree, forced_repair: bool = False) -> None:
    """Keep a successful call, if running it again must give the same."""
    remember_all(task, kept, [(task.packed, tree)], forced_repair)


def remember_all(task: Task, kept: Kept, calls: list[Any], forced_repair: bool = False) -> None:
    if task.core.settings.frozen or task.call.trial:
        return
    kept.calls_to_watch = max(kept.calls_to_watch - len(calls), 0)
    made = filter(None, (_as_example(task, packed, tree) for packed, tree in calls))
    if new := [example for example in made if example.question not in kept.questions_seen]:
        task.shelf.add_calls(kept, new, forced_repair)


def _hold_to_earlier_calls(task: Task, program: Program, old: Kept) -> None:
    core, shelf = task.core, task.shelf

    def old_program_fails(example: Example) -> Disagreement | None:
        try:
            replay(core, shelf, old.program, example, "")
        except Disagreement as disagreement:
            return disagreement
        return None

    # A program that answers a taught example wrongly has no say in what is right.
    if any((d := old_program_fails(e)) and not d.crashed for e in shelf.record.taught):
        shelf.drop_calls(old.entry.slot)
    for example in shelf.calls(old.entry.slot):
        try:
            replay(core, shelf, program, example, "earlier call")
        except Disagreement:
            # Nor can it regress where the old one, edited since perhaps, does no better.
            if not old_program_fails(example):
                raise


def _compare_state(scope: Call, twin: Core, changes: dict[str, list[Tree]], shown: str) -> None:
    written = scope.writes.get(twin, {})
    # A new key, such as a cache, harms no earlier caller.
    for key in {*changes, *(written.keys() & twin.state.keys())}:
        expected = _unpacked(twin, changes[key]) if key in changes else twin.state[key]
        got = scope.peek(twin, key)
        if not same(expected, got):
            wanted, left = ("nothing" if v is ABSENT else preview(v) for v in (expected, got))
            raise Disagreement(f"{shown}: expected {key} to end as {wanted}, got {left}", False)


def _as_example(task: Task, packed: Any, returns: Tree) -> Example | None:
    call, core = task.call, task.core
    if call.is_impure:
        return None
    changes = call.writes.get(core, {})
    before = call.parent.snapshot(core) if call.parent else core.state
    values = {key: before.get(key, ABSENT) for key in sorted(call.keys_read)}
    try:
        states = packed_state(core, values), packed_state(core, changes)
        example = Example(packed[0], packed[1], returns, *states)
    except WireError:
        return None
    return example if is_storable(core, example, EXAMPLE_LIMIT) else None


def is_storable(core: Core, example: Example, limit: int) -> bool:
    text = json.dumps(vars(example))
    return len(text) <= limit and '"$": "agent"' not in text and core.redact(text) == text


def packed_state(core: Core, values: dict[str, Any]) -> dict[str, list[Tree]]:
    return {key: [] if v is ABSENT else [core.codec.pack(v)] for key, v in values.items()}


def _unpacked(core: Core, found: list[Tree]) -> Any:
    return core.codec.unpack(found[0]) if found else ABSENT


def _violation(task: Task, program: Program, disagreement: Disagreement) -> Fault:
    message = f"{task.core.label}.{task.method} fails {disagreement}"
    return Fault(ContractViolationError(task.core.redact(message)), program.code)


@contextmanager
def _trial(core: Core, shelf: Shelf, candidate: Program) -> Iterator[Trial]:
    with Call(core) as scope:
        scope.trial = Trial(shelf, candidate, scope.trial)
        try:
            yield scope.trial
        finally:
            scope.roll_back()
