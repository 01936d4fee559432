"""The rule of which stored program serves a call.

A program serves a call if it was written, or kept by a model, for all of these:

- the project, which has a store of its own;
- the declaration, of which the store's `Key` holds the header and `Confirmed` the rest;
- the purpose, or one that differs only where it quotes the arguments;
- the kinds of the arguments, and the very values of those that it ignores or quotes;
- the state: the keys that it needs are there, with the kinds of value that it knows, and the model
  has seen all the keys that the user has set.

A frozen agent can ask no model, so state that is merely new does not stop it.
"""

from __future__ import annotations

import bisect
import contextlib
import enum
import itertools
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ...errors import FrozenError, UsageError
from ...programs import kinds
from ...programs.kinds import Kinds
from ...programs.method_store import MethodStore, StoredProgram
from ...programs.program import Program, short_digest
from ...programs.records import Confirmed, Example
from ...sandbox.shared.wire import Tree, WireError
from ..bound_call import BoundCall
from ..internals import AgentInternals
from ..transaction import ABSENT
from ..values import libraries
from ..values.large_entries import FEW_ITEMS
from . import evolution, purposes, shapes

#: How often one method is reconsidered because the state is new.
STATE_REQUESTS = 8
# A state with more keys is a table, and no model is shown so many.
_KEYS_COMPARED = 1000
_COMPARISONS_KEPT = 500


class Reason(enum.IntEnum):
    """Why a program does not serve a call, from the nearest miss to the farthest."""

    #: Of the items of a `map`. No single call is turned away for its shape.
    SHAPES = 0
    STATE = 1
    KIND = 2
    DECLARATION = 3
    VALUE = 4
    NEEDS = 5
    ELSEWHERE = 6


class Misfit(NamedTuple):
    """A stored program that does not serve a call."""

    stored: StoredProgram
    reason: Reason
    #: Follows "the program", in a prompt or an error.
    why: str
    #: The keys of the state that are new to it.
    keys: tuple[str, ...] = ()

    def may_change_answers(self, amended: Program) -> bool:
        """Whether an amended program has cause to answer the earlier calls otherwise."""
        if self.keys:
            return amended.reads_any_state or not amended.names_on_self.isdisjoint(self.keys)
        return self.reason > Reason.KIND


def find(bound: BoundCall, other_than: StoredProgram | None = None) -> StoredProgram | None:
    """The stored program that serves this call."""
    method_store = bound.method_store
    stored = _serving(bound, method_store.recent_programs())
    if other_than or not (stored and method_store.is_current(stored)):
        stored = _serving(bound, method_store.programs())
    if stored and other_than and stored.program.id == other_than.program.id:
        return None
    is_old = stored and (stored.entry.current.confirmed is None or method_store.contents.is_old)
    if stored and is_old and _may_confirm(bound):
        with contextlib.suppress(UsageError):  # A newer file beside it must not stop the program.
            if stored.entry.current.confirmed is None:
                known = confirmed(bound, stored.program)
                known.libraries = []  # Version 0.1 gave its programs only lists and plain numbers.
                method_store.confirm(stored, known)
            else:
                method_store.upgrade()
        return _serving(bound, method_store.programs())
    return stored


def nearest(bound: BoundCall) -> Misfit | None:
    """The program that comes closest to serving this call, among all those of its method."""
    misfits = filter(None, (_misfit(bound, each) for each in bound.method_store.programs()))
    if found := min(
        misfits, key=lambda m: (_distance(m), not is_redeclared(bound, m)), default=None
    ):
        return found
    internals, key = bound.internals, bound.method_store.key
    others = [
        (each.key.contract == key.contract, each.age, index, each, stored)
        for each in (
            internals.store.method_stores(key.role, bound.method, inherited=False)
            if internals.declaration.name  # A class that was renamed has them in another folder.
            else internals.method_stores(bound.method, inherited=False)
        )
        for index, stored in enumerate(each.programs())
        if each is not bound.method_store
    ]
    if not others:
        return None
    is_same_contract, _, _, method_store, stored = max(others, key=lambda other: other[:3])
    if is_same_contract:
        return Misfit(stored, Reason.ELSEWHERE, "was written for other arguments")
    return Misfit(stored, Reason.ELSEWHERE, _for_other_terms(method_store))


def _for_other_terms(method_store: MethodStore) -> str:
    header, purpose = map(method_store.record.contract.get, ("header", "purpose"))
    terms = filter(None, [header, purpose and f"Its purpose was: {purpose}"])
    return ":\n".join(["was written for another declaration or purpose", *terms])


def is_redeclared(bound: BoundCall, misfit: Misfit | None) -> bool:
    """Whether the program's own class has changed, so that its amendment takes its place."""
    is_changed = misfit is not None and misfit.reason is Reason.DECLARATION
    return bool(misfit and is_changed and evolution.is_own(bound, misfit.stored))


def frozen_error(bound: BoundCall) -> FrozenError:
    """Says why no stored program serves this call."""
    if faults := bound.method_store.contents.faults:
        return FrozenError(f"{bound.call.title} is frozen, and {' '.join(faults)}").for_a_person()
    if (near := nearest(bound)) and near.reason is Reason.DECLARATION:
        return FrozenError(
            f"{bound.call.title} is frozen. Run it once without `frozen`, or run `recurgent "
            f"programs build`, because its stored program {near.why}"
        )
    if near and near.reason < Reason.ELSEWHERE:
        reason = f"its stored program {near.why}"
    else:
        store = bound.internals.store.folder.where("") or "the store"
        reason = f"{store} has no usable program for these arguments and this declaration"
    message = f"{bound.call.title} is frozen, and {reason}. Run it once without `frozen`."
    return FrozenError(message)


def confirmed(bound: BoundCall, program: Program, examples: Sequence[Example] = ()) -> Confirmed:
    """What `program` is confirmed for by serving this call, and by passing these examples."""
    state = bound.call.transaction.before(bound.internals)
    calls = _by_place([bound.places, *(example.places for example in examples)])
    found = _argument_kinds(bound, program, calls, whole=True)
    states = state, bound.call.transaction.snapshot(bound.internals)
    keys = dict.fromkeys([*_set_by_user(bound.internals, state), *state])
    pattern = bound.shared_purpose or (
        not purposes.copied(bound, program) and purposes.pattern(bound)
    )
    return Confirmed(
        kinds.merged(found, *(_state_kinds(bound.internals, program, s, True) for s in states)),
        sorted(map(short_digest, itertools.islice(keys, _KEYS_COMPARED))),
        [evolution.members(bound, program)],
        libraries=sorted(libraries.passed(bound)),
        shapes=shapes.confirmed(bound, examples),
        purposes=[pattern] if pattern else [],
    )


def fitting_items(bound: BoundCall, stored: StoredProgram, items: list[Tree]) -> int:
    """How many items, from the first, the program also serves in place of this call's one."""
    slot = "0" if bound.shape[0] else bound.shape[1][0]

    def is_new(count: int) -> bool:
        return bool(_new_kinds(bound, stored, {slot: items[:count]}, may_learn=False))

    if not is_new(len(items)):
        return len(items)
    return bisect.bisect_left(range(1, len(items)), True, key=is_new)


def _new_kinds(
    bound: BoundCall, stored: StoredProgram, places: dict[str, list[Tree]], may_learn: bool = True
) -> Kinds:
    """The kinds of argument at these places that the program is not confirmed for."""
    method_store, known = bound.method_store, stored.entry.current.confirmed
    for slot, trees in places.items() if bound.internals.codec.libraries else ():
        if not bound.call.example_run and (unknown := libraries.unconfirmed(stored, trees)):
            return {slot: {f"a frame or an array of {' and '.join(sorted(unknown))}"}}
    if known is None:
        return {}
    new = kinds.missing(_argument_kinds(bound, stored.program, places), known.kinds)
    if new and method_store.taught:
        # A program runs only once it has passed the taught examples, which confirms it for them.
        taught = _by_place(each.example.places for each in method_store.taught if each.example)
        new = kinds.missing(new, _argument_kinds(bound, stored.program, taught, whole=True))
    if not new:
        return {}
    if conflicts := kinds.conflicting(new, known.kinds):
        return conflicts
    if bound.internals.settings.frozen or bound.call.example_run:
        return {}
    # Where the model saw None or nothing, the first kind to come counts as confirmed. That leaves
    # out columns, of which there can be ever new ones.
    if not (new := {p: found for p, found in new.items() if f"[{kinds.COLUMN}" not in p}):
        return {}
    first = method_store.calls.first_kinds(stored.entry.slot, new if may_learn else {})
    return kinds.missing(new, first)


def is_covered(bound: BoundCall, stored: StoredProgram, examples: list[Example]) -> bool:
    """Whether the examples have every kind of argument that the program is confirmed for."""
    known = stored.entry.current.confirmed or Confirmed()
    calls = _by_place(example.places for example in examples)
    met = _argument_kinds(bound, stored.program, calls, whole=True)
    return bool(examples) and not kinds.missing(kinds.of_arguments(known.kinds), met)


def closeness(internals: AgentInternals, state: dict[str, Any], stored: StoredProgram) -> Any:
    """A key by which a method's programs sort, with the one for this state last."""
    known = stored.entry.current.confirmed or Confirmed()
    new = {*map(short_digest, _set_by_user(internals, state))}.difference(known.state)
    return state.keys() >= {*stored.needs}, len(stored.needs), -len(new), -stored.entry.slot


def _serving(bound: BoundCall, programs: list[StoredProgram]) -> StoredProgram | None:
    near = None
    for stored in programs:
        misfit = _misfit(bound, stored)
        if misfit is None:
            return stored
        if misfit.reason is Reason.STATE:
            near = min(near or misfit, misfit, key=_distance)
    return near.stored if near and not _may_ask_about_state(bound) else None


def _misfit(bound: BoundCall, stored: StoredProgram) -> Misfit | None:
    internals = bound.internals
    for key in stored.needs:
        if bound.call.transaction.peek(internals, key) is ABSENT:
            return Misfit(stored, Reason.NEEDS, f"needs the state {', '.join(stored.needs)}")
    if stored.only_for and not stored.outdated and not bound.has_values(stored.only_for):
        why = "ignores or quotes one of its inputs, and was written for another value"
        return Misfit(stored, Reason.VALUE, why)
    if shared := bound.shared_purpose:
        known = stored.entry.current.confirmed
        if not (known and shared in known.purposes):
            return Misfit(stored, Reason.VALUE, _for_other_terms(bound.method_store))
    misfit: Misfit | None = (compared := internals.compared).get(stored, ABSENT)
    if misfit is ABSENT:
        if len(compared) > _COMPARISONS_KEPT:
            compared.clear()
        misfit = compared[stored] = _compare_agent(bound, stored)
    has_kinds = bound.contract.untyped_slots(bound.shape) or internals.codec.libraries
    if has_kinds and not (misfit and misfit.reason is Reason.DECLARATION):
        args, kwargs = bound.packed
        types = kinds.quick_key([*args, *map(kwargs.get, bound.shape[1])] if kwargs else args)
        if types not in stored.fitting_types:
            if new := _new_kinds(bound, stored, _by_place([bound.places])):
                return Misfit(stored, Reason.KIND, f"has never been given {_described(new)}")
            if types and len(stored.fitting_types) < _COMPARISONS_KEPT:
                stored.fitting_types.add(types)
    return misfit


def _compare_agent(bound: BoundCall, stored: StoredProgram) -> Misfit | None:
    internals, known = bound.internals, stored.entry.current.confirmed
    if not evolution.fits(internals, bound.method, stored):
        why = "was written for an earlier declaration. This has changed:\n"
        return Misfit(stored, Reason.DECLARATION, why + evolution.difference(bound, stored))
    evolution.note_served(bound)
    state = bound.call.transaction.snapshot(internals)
    if key := libraries.unconfirmed_entry(bound, stored, state):
        return Misfit(stored, Reason.KIND, f"has never been given a frame or an array in {key}")
    if known is None:
        return None
    seen = {*known.state}
    keys = itertools.islice(_set_by_user(internals, state), _KEYS_COMPARED)
    if new := tuple(key for key in keys if short_digest(key) not in seen):
        return Misfit(stored, Reason.STATE, f"was written without {', '.join(new[:20])}", new)
    if not _may_ask_about_state(bound) and len(bound.method_store.record.programs) == 1:
        return None  # The kinds could make no difference, and they take time to find.
    if other := kinds.conflicting(_state_kinds(internals, stored.program, state), known.kinds):
        return Misfit(stored, Reason.STATE, f"has never been given {_described(other)}")
    return None


def _distance(misfit: Misfit) -> tuple[int, ...]:
    """Of two programs that find the state new, the one that makes more use of it is nearer."""
    return misfit.reason, -len(misfit.stored.needs), len(misfit.keys)


def _may_ask_about_state(bound: BoundCall) -> bool:
    """An example's state is not the user's, so it causes no request either."""
    is_spent = bound.method_store.contents.local.state_requests >= STATE_REQUESTS
    return not (is_spent or bound.internals.settings.frozen or bound.call.example_run)


def _may_confirm(bound: BoundCall) -> bool:
    """Whether this call may be the first of a program that Recurgent 0.1 stored."""
    return not (bound.internals.settings.frozen or bound.call.example_run or sys.flags.optimize > 1)


def _set_by_user(internals: AgentInternals, state: dict[str, Any]) -> Iterable[str]:
    return (key for key in state if key not in internals.made_by_programs)


def _by_place(calls: Iterable[dict[str, Tree]]) -> dict[str, list[Tree]]:
    places: dict[str, list[Tree]] = {}
    for call in calls:
        for slot, tree in call.items():
            places.setdefault(slot, []).append(tree)
    return places


def _argument_kinds(
    bound: BoundCall, program: Program, places: dict[str, list[Tree]], whole: bool = False
) -> Kinds:
    slots = bound.contract.untyped_slots(bound.shape)
    untyped = {slot: places[slot] for slot in slots if slot in places}
    return kinds.kinds_of(untyped, program.texts, whole)


def _state_kinds(
    internals: AgentInternals, program: Program, state: dict[str, Any], whole: bool = False
) -> Kinds:
    places = {}
    for key in (program.state_read & state.keys()) - internals.declaration.fields.keys():
        try:
            places[f"self.{key}"] = [
                internals.codec.pack(state[key] if whole else _start(state[key]))
            ]
        except WireError:
            continue  # The program is told so if it reads the entry.
    return kinds.kinds_of(places, program.texts, whole)


def _start(value: Any) -> Any:
    """A large collection's first items, which stand for it so that a call need not read it all."""
    if type(value) in (list, set) and len(value) > FEW_ITEMS:
        return type(value)(itertools.islice(value, FEW_ITEMS))
    if type(value) is dict and len(value) > FEW_ITEMS:
        return dict(itertools.islice(value.items(), FEW_ITEMS))
    return value


def _described(new: Kinds) -> str:
    def name(place: str) -> str:
        index = "".join(itertools.takewhile(str.isdigit, place))
        place = re.sub(rf"{kinds.COLUMN}\w+", "a column", place)
        return f"args[{index}]{place[len(index) :]}" if index else place

    places = sorted(new, key=len)[:3]
    return ", ".join(f"{' or '.join(sorted(new[place]))} as {name(place)}" for place in places)
