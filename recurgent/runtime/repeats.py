"""A short path for a call that differs from an earlier one only in the values of its arguments.

Most of a call's cost is preparation for what its program might do: reach the host, change an
object, or fail. A repeat runs the program with none of that, and counts only if the program did
none of it. Otherwise nothing has happened, and the call is made in the ordinary way.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Hashable
from typing import Any

from ..errors import UsageError
from ..programs import kinds
from ..programs.method_store import StoredProgram
from ..programs.program import Program, undefined_names
from ..programs.records import Example
from ..sandbox import session
from ..sandbox.shared import traces
from ..sandbox.shared.objects import ATOMS
from ..sandbox.shared.wire import Tree
from . import execution, masking, telemetry
from .attempts import RepairableError
from .bound_call import BoundCall
from .call import cancellation, current, new_id
from .call_locks import mutex
from .internals import AgentInternals
from .state_requests import SHORT_TEXT
from .transaction import ABSENT, answer_drawn_items

#: What `Repeat.run` gives for a call that must be made in the ordinary way.
MISSED: Any = object()

# A miss wastes a run, so the short path is given up once misses outnumber hits by this many.
_MISSES = 8
_REPEATS_KEPT = 2000
_FEW_ITEMS = 100


def key_of(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
    if kwargs:
        return method, *map(type, args), *kwargs, *map(type, kwargs.values())
    return (method, type(args[0])) if len(args) == 1 else (method, *map(type, args))


def prepare(bound: BoundCall, stored: StoredProgram) -> None:
    """Let later calls repeat this one, which has succeeded, if its program needs nothing else."""
    internals, key = bound.internals, key_of(bound.method, *bound.given)
    if bound.call.parent or key in internals.repeats or not _is_self_contained(stored.program):
        return
    if bound.shared_purpose:  # Other arguments would not be the ones that its purpose quotes.
        return
    is_watched = internals.settings.debug or any(
        it is not internals.log for it in internals.observers
    )
    is_respelled = not bound.contract.declared and bound.kwargs is not bound.given[1]
    if _may_act(internals) or is_watched or is_respelled or len(internals.repeats) > _REPEATS_KEPT:
        return
    # Where a program is kept for one value, the types of the arguments do not tell which serves.
    is_by_value = any(each.only_for for each in bound.method_store.recent_programs())
    is_flat = all(map(_is_flat, [*bound.given[0], *bound.given[1].values()]))
    if is_flat and stored in internals.compared and not is_by_value:
        internals.repeats[key] = Repeat(bound, stored)


def reproduces(internals: AgentInternals, program: Program, call: Example) -> bool:
    """Whether a repeat does exactly what an earlier call did. False means that it cannot tell."""
    before = {key: found[0] for key, found in call.state.items() if found}
    after = before | {
        key: found[0] if found else ABSENT for key, found in (call.changes or {}).items()
    }
    is_flat = all(map(_is_flat, [*call.args, *call.kwargs.values(), before]))
    if not is_flat or call.changed_arguments or not program.state_read <= call.state.keys():
        return False
    if _may_act(internals) or not _is_self_contained(program):
        return False
    answer = session.repeat(internals.profile, program.source, call.args, call.kwargs, before)
    return repr(answer) == repr([call.returns, after])


def _may_act(internals: AgentInternals) -> bool:
    """Whether a run could leave something behind, so that it must not be made twice."""
    grants = internals.grants
    return bool(
        internals.settings.sandbox == "inline" or grants.read or grants.write or grants.hosts
    )


def _is_self_contained(program: Program) -> bool:
    """Whether all that it takes are its arguments and the entries of the state that it names."""
    reaches_out = program.source.called_on_self or program.free_names or program.varies
    return not reaches_out and _keeps_to_itself(program)


@functools.lru_cache(maxsize=512)
def _keeps_to_itself(program: Program) -> bool:
    names = undefined_names(program.code) & {"ask", "Agent", "recent_calls"}
    return not (names or program.reads_any_state or any(traces.of(program.code)))


def _is_flat(value: Any) -> bool:
    """Whether it is an atom, or a short list or row of atoms."""
    if type(value) is dict and len(value) <= _FEW_ITEMS:
        is_row = "$" not in value and {*map(type, value)} <= {str}
        return is_row and ATOMS.issuperset(map(type, value.values()))
    if type(value) is list and len(value) <= _FEW_ITEMS:
        return ATOMS.issuperset(map(type, value))
    return type(value) in ATOMS


class Repeat:
    """A call that has ended, with what it takes to make it again for other arguments."""

    def __init__(self, bound: BoundCall, stored: StoredProgram) -> None:
        self._bound, self._stored, self._misses = bound, stored, 0
        self._programs, (args, kwargs) = bound.method_store.recent_programs(), bound.given
        contract, log = bound.contract, bound.internals.log
        self._is_checked = bool(contract.declared) or contract.deliverable is not None
        #: Whether the types of the arguments, which are the same in every repeat, say it all.
        self._is_as_given = not contract.declared and ATOMS.issuperset(
            map(type, [*args, *kwargs.values()])
        )
        self._may_skip_masking = not kwargs and masking.has_ordinary_names(bound.call, len(args))
        self._log_fields = log.fields_of(bound.call, None) if log else ""

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], started: float) -> Any:
        """The call's result, with the state committed and the call logged, or else MISSED."""
        if self._misses > _MISSES or current.get() or cancellation.get() or telemetry.is_on():
            return MISSED
        bound, stored = self._bound, self._stored
        internals, method_store, program = bound.internals, bound.method_store, stored.program
        is_unchanged = method_store.recent_programs() is self._programs and stored.is_verified
        if answer_drawn_items.get() or not (is_unchanged and method_store.is_current(stored)):
            internals.repeats.pop(key_of(bound.method, args, kwargs), None)
            return MISSED
        placed = (args, kwargs) if self._is_as_given else self._placed(args, kwargs)
        if placed is None:
            return MISSED
        state, read = internals.state, {}
        for key in program.state_read:
            value = read[key] = state.get(key, ABSENT)
            if type(value) not in ATOMS or (type(value) is str and len(value) > SHORT_TEXT):
                return MISSED

        self._misses += 1
        answer = session.repeat(internals.profile, program.source, placed[0], placed[1], read)
        if not answer:
            return MISSED
        value = tree = answer[0]
        if self._is_checked or type(value) not in ATOMS:
            value, tree = self._accepted(value)
        if value is MISSED or ((read or answer[1]) and not self._commit(read, answer[1])):
            return MISSED
        self._misses = self._misses - 2 if self._misses > 1 else 0

        if self._may_skip_masking and masking.are_plain_numbers(internals.redact, (value, *args)):
            summary = {"method": bound.method, "args": args, "kwargs": kwargs, "result": value}
            entry, exact = [bound.method, [*args], kwargs, tree], masking.exactness.AS_SHOWN
        else:
            opened, pack = masking.OpenCall(args, kwargs), internals.codec.pack
            summary, exact = masking.summary(bound.call, opened, value, None), opened.exact
            entry = [
                bound.method,
                [*map(pack, args)],
                {k: pack(v) for k, v in kwargs.items()},
                tree,
            ]
        internals.recent_calls.add_entry(entry)
        if log := internals.log:
            seconds, call_id = time.perf_counter() - started, new_id()
            log.write(internals, summary, exact, seconds, call_id, call_id, self._log_fields)
        return value

    def _placed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any] | None:
        """The arguments as the program takes them, if they are flat and of kinds that it fits."""
        contract, shape = self._bound.contract, self._bound.shape
        # This comes first because a check would use up an iterator, which a miss needs again.
        if not all(map(_is_flat, [*args, *kwargs.values()])):
            return None
        try:
            args, kwargs = contract.bind(args, kwargs) if contract.declared else (args, kwargs)
        except UsageError:
            return None
        values = [*args, *map(kwargs.get, shape[1])]
        if contract.declared and not all(map(_is_flat, values)):
            return None
        if contract.untyped_slots(shape) and (
            kinds.quick_key(values) not in self._stored.fitting_types
        ):
            return None
        return args, kwargs

    def _accepted(self, tree: Tree) -> tuple[Any, Tree]:
        """The result as its contract converts it, with its tree."""
        bound, value = self._bound, tree
        if type(tree) not in ATOMS:
            (trees, values), unfit = execution.unpack_results(bound, [tree], {})
            if unfit:
                return MISSED, None
            tree, value = trees[0], values[0]
        try:
            checked = execution.accept(bound, value) if self._is_checked else value
        except RepairableError:
            return MISSED, None
        return checked, tree if checked is value else execution.as_delivered(bound, checked, tree)

    def _commit(self, read: dict[str, Any], after: dict[str, Any]) -> bool:
        """A repeat holds no lock while it runs, so it gives way to any call that used the state."""
        internals = self._bound.internals
        state, declaration = internals.state, internals.declaration
        with mutex:
            if internals.lock.holders:
                return False
            for key, value in read.items():
                if state.get(key, ABSENT) is not value or key not in after:
                    return False
            for key, value in after.items():
                # A new entry, or a new kind of value, may call for another program.
                if type(value) is not type(state.get(key, ABSENT)) or type(value) not in ATOMS:
                    return False
                try:
                    if key in declaration.fields and declaration.admit(key, value) != value:
                        return False
                except ValueError:
                    return False
            state.update(after)
        return True
