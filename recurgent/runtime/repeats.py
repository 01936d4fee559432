"""A short path for a call that differs from an earlier one only in the values of its arguments.

Most of a call's cost is preparation for what its program might do: reach the host, change an
object, or fail. A repeat runs the program with none of that, and counts only if the program did
none of it. Otherwise nothing has happened, and the call is made in the ordinary way.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Hashable
from typing import Any, NoReturn

from ..errors import UsageError
from ..programs import kinds
from ..programs.method_store import StoredProgram
from ..programs.program import Program, undefined_names
from ..sandbox import session
from ..sandbox.shared import traces
from ..sandbox.shared.objects import ATOMS
from ..sandbox.shared.wire import Tree
from ..storage.secret_names import level, of_result
from . import execution, masking
from .attempts import RepairableError
from .bound_call import BoundCall
from .call import Call, cancellation, current, new_id
from .call_locks import mutex
from .transaction import ABSENT, answer_drawn_items
from .worker_requests import SHORT_TEXT

#: What `Repeat.run` gives for a call that must be made in the ordinary way.
MISSED: Any = object()

# A program that has missed this much more often than not is no longer tried.
_MISSES = 8
_REPEATS_KEPT = 2000
_NUMBERS = frozenset({int, float, bool})
_FLAT = ATOMS | {list, dict}
# Numbers below this are logged as they are. The comparison also leaves out infinity and NaN.
_SMALL = 10**18


def key_of(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
    if kwargs:
        return method, *map(type, args), *kwargs, *map(type, kwargs.values())
    return method, *map(type, args)


def prepare(bound: BoundCall, stored: StoredProgram) -> None:
    """Let later calls repeat this one, which has succeeded, if its program needs nothing else."""
    internals, key = bound.internals, key_of(bound.method, *bound.given)
    if key in internals.repeats or bound.call.parent or not _is_self_contained(stored.program):
        return
    grants, settings = internals.grants, internals.settings
    may_act = settings.sandbox == "inline" or grants.read or grants.write or grants.hosts
    if may_act or settings.debug or internals.memories or len(internals.repeats) > _REPEATS_KEPT:
        return
    is_respelled = not bound.contract.declared and bound.kwargs is not bound.given[1]
    # Where a program is kept for one value, the types of the arguments do not tell which serves.
    is_by_value = any(each.only_for for each in bound.method_store.recent_programs())
    types = [*map(type, (*bound.args, *bound.kwargs.values()))]
    is_flat = _FLAT.issuperset(types) and types.count(list) + types.count(dict) <= 1
    if is_flat and stored in internals.compared and not (is_respelled or is_by_value):
        internals.repeats[key] = Repeat(bound, stored, ATOMS.issuperset(types))


def _is_self_contained(program: Program) -> bool:
    """Whether all that it takes are its arguments and the entries of the state that it names."""
    reaches_out = program.source.called_on_self or program.free_names or program.varies
    return not reaches_out and _keeps_to_itself(program)


@functools.lru_cache(maxsize=512)
def _keeps_to_itself(program: Program) -> bool:
    names = undefined_names(program.code) & {"ask", "Agent", "recent_calls"}
    return not (names or program.reads_any_state or any(traces.of(program.code)))


class Repeat:
    """A call that has ended, with what it takes to make it again for other arguments."""

    def __init__(self, bound: BoundCall, stored: StoredProgram, has_only_atoms: bool) -> None:
        self._bound, self._stored, self._has_only_atoms = bound, stored, has_only_atoms
        self._programs, self._misses = bound.method_store.recent_programs(), 0
        contract = bound.contract
        self._is_checked = bool(contract.declared) or contract.deliverable is not None
        self._has_kinds = bool(contract.untyped_slots(bound.shape))
        args, kwargs = bound.given
        names = *masking.argument_names(bound.call, len(args)), of_result(bound.method)
        self._has_only_numbers = (
            _NUMBERS.issuperset(map(type, args))
            and len(args) <= masking._ITEMS_SHOWN
            and not (kwargs or any(map(level, [*names, *stored.program.names_on_self])))
        )

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], started: float) -> Any:
        """The call's result, with the state committed and the call logged, or else MISSED."""
        if current.get() or cancellation.get() or answer_drawn_items.get():
            return MISSED
        bound, stored = self._bound, self._stored
        internals, method_store = bound.internals, bound.method_store
        is_unchanged = method_store.recent_programs() is self._programs and stored.is_verified
        if not (is_unchanged and method_store.is_current(stored)):
            internals.repeats.pop(key_of(bound.method, args, kwargs), None)
            return MISSED
        if self._misses > _MISSES:
            return MISSED
        self._misses += 1

        placed, named = args, kwargs
        if bound.contract.declared:
            try:
                placed, named = bound.contract.bind(args, kwargs)
            except UsageError:
                return MISSED
        if (placed is not args or not self._has_only_atoms) and not self._fit(placed, named):
            return MISSED
        state, read = internals.state, {}
        for key in stored.program.state_read:
            value = read[key] = state.get(key, ABSENT)
            if type(value) not in ATOMS or (type(value) is str and len(value) > SHORT_TEXT):
                return MISSED
        job = stored.program.id, placed, named, read
        if not (answer := session.repeat(internals.profile, job, internals.settings.timeout)):
            return MISSED
        value, after = answer
        tree = value
        if self._is_checked or type(value) not in ATOMS:
            value, tree = self._accepted(value)
        if value is MISSED or ((read or after) and not self._commit(read, after)):
            return MISSED

        self._misses = self._misses - 2 if self._misses > 1 else 0
        internals.recent_calls.add_repeat(bound.method, args, kwargs, tree)
        if self._has_only_numbers and type(value) in _NUMBERS and not internals.redact.known.values:
            for number in (value, *args):
                if not -_SMALL < number < _SMALL:
                    break
            else:
                if internals.log:
                    summary = {"method": bound.method, "args": args, "kwargs": {}, "result": value}
                    internals.log.write(bound.call, summary, "true", time.perf_counter() - started, None, new_id())
                return value
        opened = masking.OpenCall(args, kwargs)
        summary = masking.summary(bound.call, opened, value, None)
        if internals.log:
            internals.log.write(bound.call, summary, opened.exact, time.perf_counter() - started, None, new_id())
        return value

    def stop(self, error: BaseException, call: Call, *_: Any) -> NoReturn:
        """An `Answer` for a repeat that was cut short, so that it is logged like any such call."""
        call.attempt = self._bound.call.attempt
        raise call.timeout_error() if isinstance(error, TimeoutError) else error

    def _fit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the arguments are their own trees, of kinds that the program is known to fit."""
        values = [*args, *map(kwargs.get, self._bound.shape[1])]
        for value in values:
            if type(value) not in ATOMS:
                is_row = type(value) is dict and "$" not in value and {*map(type, value)} <= {str}
                if not (is_row or type(value) is list):
                    return False
                if not ATOMS.issuperset(map(type, value.values() if is_row else value)):
                    return False
        return not self._has_kinds or kinds.quick_key(values) in self._stored.fitting_types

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
        """It holds no lock while it runs, so it gives way to any call that has used the state."""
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
                if key in declaration.fields and not _is_admitted(declaration, key, value):
                    return False
            state.update(after)
        return True


def _is_admitted(declaration: Any, key: str, value: Any) -> bool:
    try:
        return declaration.admit(key, value) is value
    except ValueError:
        return False
