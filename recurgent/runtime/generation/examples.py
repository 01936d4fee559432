"""Examples decide whether a program is used: doctests, taught examples, and earlier calls."""

from __future__ import annotations

import functools
import itertools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...errors import ContractViolationError, DeniedError, RecurgentError, UsageError
from ...notices import notice_once
from ...programs import doctests
from ...programs.comparison import same
from ...programs.method_store import MethodStore, Passed, StoredProgram
from ...programs.program import Program
from ...programs.recorded_calls import LARGE
from ...programs.records import Example, by_slot
from ...programs.taught import Taught
from ...sandbox.shared.wire import Tree, WireError
from ...signatures.previews import call_text, cut, preview
from ...signatures.validation import Mismatch
from .. import execution, fit, masking, repeats, storing
from ..attempts import ExampleRun, RepairableError
from ..bound_call import BoundBatch, BoundCall
from ..call import Call
from ..call_locks import mutex
from ..effects.record import Record
from ..fit import shapes
from ..internals import AgentInternals
from ..transaction import ABSENT
from ..values.arguments import Items

OVERRULE = (
    "If that earlier answer was wrong, overrule it: give the right one to `recurgent.teach`, or to "
    "`recurgent teach` with the id of the logged call."
)
_REMEMBERED_SECONDS = 20


class Disagreement(Exception):
    """A program did not do what an example says. It `crashed` if it gave no result at all."""

    def __init__(self, text: str, crashed: bool) -> None:
        super().__init__(text)
        self.crashed = crashed


def verify(bound: BoundCall, program: Program, replacing: StoredProgram | None = None) -> Passed:
    """Run every example on the program. Raises RepairableError if one fails."""
    passed = _pass(bound, program, True, bound.method_store.taught)
    try:
        if replacing:
            _hold_to_earlier_calls(bound, program, replacing)
    except Disagreement as disagreement:
        raise _violation(bound, disagreement) from None
    return passed


def taught(internals: AgentInternals, method_store: MethodStore) -> tuple[list[Taught], list[str]]:
    """The taught examples that apply to the declaration, and a message for each that does not."""
    applying, messages, title = [], [], f"{internals.label}.{method_store.key.method}"
    answers: dict[str, tuple[Taught, Any]] = {}
    where = method_store.contents.where
    for each in method_store.taught:
        try:
            if not each.example:
                raise Mismatch(each.unfit)
            expected = _values(internals, method_store.key.method, whole := each.whole())[-1]
        except Mismatch as mismatch:
            messages.append(
                f"the taught example {cut(each.call, 200)} no longer applies to {title} "
                f"({cut(str(mismatch), 300)}). It is kept in {where(each)}"
            )
            continue
        other, answer = answers.setdefault(whole.question, (each, expected))
        if other is not each and not same(answer, expected):
            raise UsageError(
                f"{where(other)} and {where(each)} give different answers for "
                f"{cut(each.call, 200)}. Delete the one that is wrong."
            ).for_a_person()
        applying.append(each)
    return applying, messages


def replay_taught(
    internals: AgentInternals, method_store: MethodStore, program: Program, example: Taught
) -> set[str]:
    """As `replay`, with the example's place in the message."""
    try:
        return replay(internals, method_store, program, example.whole(), "taught example")
    except Disagreement as failure:
        place = method_store.contents.where(example)
        if example.lacks_state and any(program is it.program for it in method_store.programs()):
            raise _lacks_state(
                method_store, example, f"{internals.label} fails {failure}. "
            ) from None
        raise Disagreement(f"{failure} (it is in {place})", failure.crashed) from None


def require_state(method_store: MethodStore) -> None:
    """No first program is written from an example whose answer may rest on an unknown state."""
    for example in () if method_store.programs() else method_store.taught:
        if example.example and example.lacks_state:
            raise _lacks_state(method_store, example, "")


def _lacks_state(method_store: MethodStore, example: Taught, failure: str) -> RecurgentError:
    return ContractViolationError(
        f"{failure}{method_store.contents.where(example)} was taught in a state that this machine "
        "does not have. Call the method where it was taught, and commit that file. Or add the "
        "state to it, as in `>>> self.rate = 2`, and delete its comment `# Incomplete`."
    ).for_a_person()


def _pass(bound: BoundCall, program: Program, docstring: bool, wanted: list[Taught]) -> Passed:
    internals, method_store = bound.internals, bound.method_store
    applying, messages = taught(internals, method_store)
    for message in messages:
        notice_once(message)
    digests = {each.digest for each in wanted}
    try:
        read = {
            each.digest: replay_taught(internals, method_store, program, each)
            for each in applying
            if each.digest in digests
        }
        return Passed(run_doctests(internals, method_store, program) if docstring else [], read)
    except Disagreement as disagreement:
        raise _violation(bound, disagreement) from None


def takes_over(bound: BoundCall, program: Program, old: StoredProgram, strictly: bool) -> bool:
    """Whether a program that was amended for a new call can also serve the calls that `old` does.

    One that cannot run on them is stored beside `old`. With `strictly`, one that answers them
    differently has misunderstood the method, which raises RepairableError.
    """
    try:
        _hold_to_earlier_calls(bound, program, old)
    except Disagreement as disagreement:
        if strictly and not disagreement.crashed:
            raise _violation(bound, disagreement) from None
        return False
    is_covered = fit.is_covered(bound, old, [*bound.method_store.calls.stored(old.entry.slot)])
    return is_covered and program.state_read <= old.program.state_read


def _violation(bound: BoundCall, disagreement: Disagreement) -> RepairableError:
    error = ContractViolationError(f"{bound.call.title} fails {disagreement}")
    # The docstring's examples are part of the declaration, while all others are data.
    if (example := str(disagreement).partition("`: expected ")[0]).startswith("the example `"):
        return RepairableError(error.headed(f"{bound.call.title} fails {example}`"))
    return RepairableError(error.headed(f"{bound.call.title} gets an earlier or taught call wrong"))


def verify_stored(bound: BoundCall, stored: StoredProgram) -> None:
    """Verify a stored program that was edited, or that has examples which it has not met yet."""
    method_store = bound.method_store
    docstring, left = method_store.unverified(stored)
    passed = _pass(bound, stored.program, docstring, left)
    method_store.note_passed(stored, [each.digest for each in left])
    if not bound.internals.settings.frozen and (docstring or passed.taught):
        method_store.mark_verified(stored, passed, docstring)


def run_doctests(
    internals: AgentInternals, method_store: MethodStore, program: Program
) -> list[Example]:
    declared = internals.declaration.methods.get(method_store.key.method)
    if declared is None or ">>>" not in declared.doc:
        return []
    with example_run(internals, method_store, program, "the docstring") as run:
        fresh = internals.clone({})
        fresh.initialise()
        failure = doctests.first_failure(declared, fresh.agent)
    if failure:
        raise Disagreement(failure, crashed=False)
    return run.calls


def run_candidate(bound: BoundCall, candidate: Program) -> Any:
    """Answer a call that an example makes. A failure is the example's, so nothing is repaired."""
    try:
        value, tree = execution.run(bound, candidate)
    except RepairableError as failure:
        raise failure.error from None
    run = bound.call.example_run
    is_its_subject = run and run.method_store is bound.method_store
    if run and is_its_subject and (example := storing.as_example(bound, bound.packed, tree)):
        is_small = len(json.dumps(vars(example))) <= LARGE
        if is_small and storing.is_storable(bound.call, candidate, example):
            run.calls.append(example)
    return value


def replay(
    internals: AgentInternals,
    method_store: MethodStore,
    program: Program,
    example: Example,
    kind: str,
) -> set[str]:
    """Raise a Disagreement unless `program` does what the example says.

    Gives the keys of the state that it read.
    """
    method, unpack = method_store.key.method, internals.codec.unpack
    contract = internals.contract(method)
    with example_run(internals, method_store, program, example.question), Call(internals) as scope:
        # The example's state lies over the agent's, in case this program reads more of it.
        clone = internals.clone(scope.transaction.snapshot(internals))
        try:
            before, args, kwargs, expected = _values(internals, method, example)
        except Mismatch:
            return set()  # The declaration has changed, so it says nothing about today's calls.
        clone.state = {key: v for key, v in (clone.state | before).items() if v is not ABSENT}
        shown = f"the {kind} {call_text(method, args, kwargs)}"
        shown += "".join(
            f", with {k} = {preview(v, name=k)}" for k, v in before.items() if v is not ABSENT
        )
        reader = Call(clone)
        try:
            got = reader.run(lambda _: clone.agent._perform(method, tuple(args), kwargs))
        except RecurgentError as error:
            if not doctests.is_failure_of_program(error):
                raise
            raise Disagreement(
                f"{shown}: expected {preview(expected)}, got {error}", True
            ) from None
        if not same(expected, got, loosely=contract.is_stored):
            raise Disagreement(f"{shown}: expected {preview(expected)}, got {preview(got)}", False)
        if example.changes is not None:
            _compare_state(scope, clone, example.changes, shown)
            passed = by_slot(args, kwargs)
            for slot, tree in (example.places | (example.changed_arguments or {})).items():
                if got is None and not same(wanted := unpack(tree), passed[slot]):
                    ends = f"to end as {preview(wanted)}, got {preview(passed[slot])}"
                    raise Disagreement(f"{shown}: expected its argument {ends}", False)
        return reader.keys_read


def _values(
    internals: AgentInternals, method: str, example: Example
) -> tuple[dict[str, Any], list[Any], dict[str, Any], Any]:
    """An example's state, arguments and result. Raises Mismatch if the declaration refuses one."""
    contract, unpack = internals.contract(method), internals.codec.unpack_outside_call
    for known in contract.classes:
        internals.codec.classes.pack(known)
    try:
        state = {key: unpack(found[0]) if found else ABSENT for key, found in example.state.items()}
        for key in state.keys() & internals.declaration.fields.keys():
            if state[key] is not ABSENT:
                state[key] = internals.declaration.admit(key, state[key])
        args, kwargs = unpack(example.args), {k: unpack(v) for k, v in example.kwargs.items()}
        if contract.declared:
            contract.bind(tuple(args), kwargs)
        return state, args, kwargs, contract.check(unpack(example.returns), delivered=False)
    except (WireError, UsageError) as error:
        raise Mismatch(str(error)) from None


def _hold_to_earlier_calls(bound: BoundCall, program: Program, old: StoredProgram) -> None:
    internals, method_store = bound.internals, bound.method_store

    def old_program_fails(example: Example) -> Disagreement | None:
        try:
            replay(internals, method_store, old.program, example, "")
        except Disagreement as disagreement:
            return disagreement
        except DeniedError as error:  # The call was made by an agent that could read more files.
            return Disagreement(str(error), crashed=True)
        return None

    # A program that answers a taught example wrongly has no say in what is right.
    examples = (each.whole() for each in method_store.taught if each.example)
    if any((failure := old_program_fails(each)) and not failure.crashed for each in examples):
        method_store.drop_calls(old.entry.slot)
    for example in _earlier_calls(bound, old, program):
        if repeats.reproduces(internals, program, example):
            continue
        try:
            replay(internals, method_store, program, example, "earlier call")
        except (Disagreement, DeniedError) as failure:
            # A failure is no regression if the old program, perhaps edited since, fails too.
            if old_program_fails(example):
                continue
            if isinstance(failure, DeniedError):
                raise
            raise Disagreement(f"{failure}. {OVERRULE}", failure.crashed) from None


def _earlier_calls(bound: BoundCall, old: StoredProgram, program: Program) -> Iterator[Example]:
    """Those that are still to be replayed: all in the store, and others while time allows."""
    calls, slot = bound.method_store.calls, old.entry.slot
    stored = {each.question: each for each in calls.stored(slot)}
    # Version 0.1 stored secrets, and the calls in memory may hold some.
    known = calls.without_secrets(
        slot,
        dict(calls.remembered(slot)) | stored,
        masking.knowledge(bound.call, old.program, bound.shape[0]),
        functools.partial(storing.is_storable, bound.call, old.program),
    )
    if data := bound.call.data:
        # What the program gave for a shape that no model had seen is no standard for its repair.
        unseen = shapes.Unseen(bound, old, data)
        firsts = {
            q: shapes.first_arguments(bound, [it]) for q, it in known.items() if unseen.counts
        }
        known = {q: it for q, it in known.items() if not any(map(unseen.are_in, firsts.get(q, ())))}
    for question in _repeated_in_a_batch(bound, program, known):
        del known[question]
    yield from [known.pop(question) for question in stored if question in known]
    stop = time.monotonic() + _REMEMBERED_SECONDS
    yield from itertools.takewhile(lambda _: time.monotonic() < stop, known.values())


def _repeated_in_a_batch(
    bound: BoundCall, program: Program, calls: dict[str, Example]
) -> list[str]:
    """The calls with one argument and no state that give the very same result, in one quick run."""
    plain = {
        question: each
        for question, each in calls.items()
        if each.changes == {} and not (each.state or each.changed_arguments)
    }
    if bound.shape != (1, ()) or len(plain) < 2:
        return []
    internals, trees = bound.internals, [each.args[0] for each in plain.values()]

    def run(call: Call) -> list[Tree]:
        values, done = internals.codec.unpack_outside_call(trees), call.transaction
        items = Items(values, values, trees)
        results, _ = execution.perform(BoundBatch(call, values[0]), program, items=items)
        return [] if done.writes or done.journal or done.argument_changes else results.trees

    with (
        suppress(RecurgentError, WireError),  # The replay of each call alone says what went wrong.
        example_run(internals, bound.method_store, program),
        Call(internals) as scope,
    ):
        got = Call(internals.clone(scope.transaction.snapshot(internals)), bound.method).run(run)
        return [q for q, it in zip(plain, got, strict=False) if repr(it) == repr(plain[q].returns)]
    return []


def _compare_state(
    scope: Call, clone: AgentInternals, changes: dict[str, list[Tree]], shown: str
) -> None:
    written = scope.transaction.writes.get(clone, {})
    # A new key, such as a cache, harms no earlier caller.
    for key in {*changes, *(written.keys() & clone.state.keys())}:
        expected = _unpacked(clone, changes[key]) if key in changes else clone.state[key]
        got = scope.transaction.peek(clone, key)
        if not same(expected, got):
            wanted, left = (
                "nothing" if v is ABSENT else preview(v, name=key) for v in (expected, got)
            )
            raise Disagreement(f"{shown}: expected {key} to end as {wanted}, got {left}", False)


def _unpacked(internals: AgentInternals, found: list[Tree]) -> Any:
    return internals.codec.unpack(found[0]) if found else ABSENT


@contextmanager
def example_run(
    internals: AgentInternals, method_store: MethodStore, candidate: Program, example: str = ""
) -> Iterator[ExampleRun]:
    """The programs that a call tries on one `example` share a record, so it acts only once."""
    with Call(internals) as scope:
        if example:
            owner = scope.outermost
            with mutex:
                owner.records_of_examples = records = owner.records_of_examples or {}
                scope.record = records.setdefault((method_store, example), Record())
                scope.record.rewind()
        scope.example_run = ExampleRun(method_store, candidate, scope.example_run)
        try:
            yield scope.example_run
        finally:
            scope.transaction.roll_back()
