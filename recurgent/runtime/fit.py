"""The rule of which stored program serves a call.

A program serves a call if it was written, or kept by a model, for all of these:

- the project, which has a store of its own;
- the declaration, of which the store's `Key` holds the header and `Confirmed` the rest;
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
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..errors import FrozenError, UsageError
from ..notices import notice_once
from ..programs import declarations, kinds, quoting
from ..programs.kinds import Kinds
from ..programs.method_store import StoredProgram
from ..programs.program import Program, digest
from ..programs.records import Confirmed, Example, Terms
from ..sandbox.shared.wire import Tree, WireError
from ..signatures import outlines
from ..storage.redaction import redact_secrets
from .bound_call import BoundCall
from .internals import AgentInternals
from .transaction import ABSENT

#: How often one method is reconsidered because the state is new.
STATE_REQUESTS = 8
# A state with more keys is a table, and no model is shown so many.
_KEYS_COMPARED = 1000
_COMPARISONS_KEPT = 500


class Reason(enum.IntEnum):
    """Why a program does not serve a call, from the nearest miss to the farthest."""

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

    def is_redeclared(self, bound: BoundCall) -> bool:
        """Whether its own class has changed, so that no class is left for it to serve as it is."""
        if self.reason is not Reason.DECLARATION:
            return False
        origin, owner = bound.internals.origin(bound.method), bound.method_store.record.owner
        is_own = self.stored.entry.current.subclass == subclass(bound)
        return bool(self.stored.outdated) or (
            is_own and (not origin or origin.is_owner(owner, True))
        )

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
                method_store.confirm(stored, confirmed(bound, stored.program))
            else:
                method_store.upgrade()
        return _serving(bound, method_store.programs())
    return stored


def nearest(bound: BoundCall) -> Misfit | None:
    """The program that comes closest to serving this call, among all those of its method."""
    misfits = filter(None, (_misfit(bound, each) for each in bound.method_store.programs()))
    if found := min(
        misfits, key=lambda m: (_distance(m), not m.is_redeclared(bound)), default=None
    ):
        return found
    internals, key = bound.internals, bound.method_store.key
    others = [
        (each.key.contract == key.contract, each.age, index, each, stored)
        for each in internals.method_stores(bound.method, inherited=False)
        for index, stored in enumerate(each.programs())
        if each is not bound.method_store
    ]
    if not others:
        return None
    is_same_contract, _, _, method_store, stored = max(others, key=lambda other: other[:3])
    if is_same_contract:
        return Misfit(stored, Reason.ELSEWHERE, "was written for other arguments")
    header = method_store.record.contract.get("header")
    why = "was written for another declaration or purpose" + (f":\n{header}" if header else "")
    return Misfit(stored, Reason.ELSEWHERE, why)


def subclass(bound: BoundCall) -> str:
    """The name of the agent's class, if it has the method from another."""
    origin, name = bound.internals.origin(bound.method), bound.internals.declaration.name
    return name if origin and origin.name != name else ""


def note_served(bound: BoundCall) -> None:
    if bound.internals.declaration.name:
        bound.method_store.served[bound.internals.declaration] = bound.method_store.contents.files


def return_to_served(bound: BoundCall) -> bool:
    """Go on with what served this class, if the store has since moved on to another declaration.

    Otherwise a server that still runs the old code would have the program amended back.
    """
    internals, method_store = bound.internals, bound.method_store
    served, programs = method_store.served.get(internals.declaration), method_store.programs()
    if not (served and programs) or served == method_store.contents.files:
        return False
    if any(fits_declaration(internals, bound.method, each) for each in programs):
        return False
    if isinstance(served, dict):
        served = method_store.served[internals.declaration] = method_store.in_memory(served)
        notice_once(
            f"the store now has {bound.call.title} for another declaration, so this class goes on "
            "with its earlier program in memory"
        )
    bound.method_store = internals.use_instead(served)
    return True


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


def confirmed(bound: BoundCall, program: Program, examples: Iterable[Example] = ()) -> Confirmed:
    """What `program` is confirmed for by serving this call, and by passing these examples."""
    state = bound.call.transaction.before(bound.internals)
    calls = _by_place([bound.places, *(example.places for example in examples)])
    found = _argument_kinds(bound, program, calls, whole=True)
    states = state, bound.call.transaction.snapshot(bound.internals)
    keys = dict.fromkeys([*_set_by_user(bound.internals, state), *state])
    return Confirmed(
        kinds.merged(found, *(_state_kinds(bound.internals, program, s, True) for s in states)),
        sorted(map(_key_digest, itertools.islice(keys, _KEYS_COMPARED))),
        [_declaration(bound, program)],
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
    new = {*map(_key_digest, _set_by_user(internals, state))}.difference(known.state)
    return state.keys() >= {*stored.needs}, len(stored.needs), -len(new), -stored.entry.slot


def fits_declaration(internals: AgentInternals, method: str, stored: StoredProgram) -> bool:
    known = stored.entry.current.confirmed
    if stored.outdated or known is None or internals.contract(method).is_stored:
        return not stored.outdated
    return any(_is_unchanged(internals, method, terms) for terms in known.declarations)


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
    misfit: Misfit | None = (compared := internals.compared).get(stored, ABSENT)
    if misfit is ABSENT:
        if len(compared) > _COMPARISONS_KEPT:
            compared.clear()
        misfit = compared[stored] = _compare_agent(bound, stored)
    has_kinds = bound.contract.untyped_slots(bound.shape)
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
    if not fits_declaration(internals, bound.method, stored):
        why = "was written for an earlier declaration. This has changed:\n"
        return Misfit(stored, Reason.DECLARATION, why + _difference(bound, stored))
    note_served(bound)
    if known is None:
        return None
    state, seen = bound.call.transaction.snapshot(internals), {*known.state}
    keys = itertools.islice(_set_by_user(internals, state), _KEYS_COMPARED)
    if new := tuple(key for key in keys if _key_digest(key) not in seen):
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


def _key_digest(key: str) -> str:
    return digest(key)[:8]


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
            places[f"self.{key}"] = [internals.codec.pack(state[key])]
        except WireError:
            continue  # The program is told so if it reads the entry.
    return kinds.kinds_of(places, program.texts, whole)


def _described(new: Kinds) -> str:
    def name(place: str) -> str:
        index = "".join(itertools.takewhile(str.isdigit, place))
        place = re.sub(rf"{kinds.COLUMN}\w+", "a column", place)
        return f"args[{index}]{place[len(index) :]}" if index else place

    places = sorted(new, key=len)[:3]
    return ", ".join(f"{' or '.join(sorted(new[place]))} as {name(place)}" for place in places)


def _declaration(bound: BoundCall, program: Program) -> dict[str, str]:
    """The method's limits and descriptions, and the members of its class that the program uses."""
    internals, names = bound.internals, {bound.method, *program.names_on_self}
    names -= internals.declaration.computed.keys()
    constants = internals.declaration.computed.items()
    names |= {name for name, value in constants if quoting.quotes(program, value, name)}
    terms = {name: _terms(internals, bound.method, name) for name in sorted(names)}
    return {name: text for name, text in terms.items() if text or name == bound.method}


def _is_unchanged(internals: AgentInternals, method: str, declaration: dict[str, str]) -> bool:
    def is_same(old: str, new: str) -> bool:
        # `python -OO` drops the docstrings of classes, which are among the descriptions.
        return old == new or (sys.flags.optimize > 1 and {*new.splitlines()} <= {*old.splitlines()})

    return all(is_same(text, _terms(internals, method, name)) for name, text in declaration.items())


def _difference(bound: BoundCall, stored: StoredProgram) -> str:
    """How the declaration differs from the last that the program was confirmed for."""
    now, known = Terms.of(bound.method_store.key), stored.entry.current.confirmed
    members = known.declarations[-1] if known and known.declarations else {}
    old = [*declarations.parts(stored.outdated or now), *members.values()]
    new = [*declarations.parts(now), *(_terms(bound.internals, bound.method, n) for n in members)]
    return bound.internals.redact.code(declarations.difference(old, new))


def _terms(internals: AgentInternals, method: str, name: str) -> str:
    if name == method:
        terms = "\n".join(internals.contract(method).remarks)
    elif name in internals.declaration.computed:
        terms = f"{name} = {outlines.literal(internals.declaration.computed[name])}"
    else:
        terms = internals.declaration.terms(name)
    return terms and redact_secrets(terms)
