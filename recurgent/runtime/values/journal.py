"""Changes in place that can be undone: each object is copied, shallowly, before its first one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ...sandbox.shared.objects import ATOMS, copy_of, shallow_copy, survey
from ..call import Call
from ..call_locks import mutex
from ..transaction import ABSENT, Transaction

if TYPE_CHECKING:
    from ..internals import AgentInternals


def keep(call: Call, objects: Iterable[Any]) -> None:
    """Should the call or any of its callers fail, the objects become again what they are now."""
    with mutex:
        journals = [_opened(each).journal for each in call.lineage()]
        for value in objects:
            if id(value) not in journals[0]:
                call.require_turn()
                entry = value, shallow_copy(value)
                for journal in journals:
                    journal.setdefault(id(value), entry)


def keep_change(call: Call, value: Any, undo: Callable[[Any], object]) -> None:
    """As `keep`, without a copy: `undo` reverses the next change, in the value or in a copy."""
    call.require_turn()
    with mutex:
        for each in call.lineage():
            if id(value) not in _opened(each).journal:
                each.transaction.steps.append((value, undo))


def on_undo(call: Call, action: Callable[[], None]) -> None:
    """Should the call or any of its callers fail, `action` is done, perhaps more than once."""
    with mutex:
        for each in call.lineage():
            _opened(each).undo_actions.append(action)


def _opened(call: Call) -> Transaction:
    transaction = call.transaction
    if not transaction.is_journalled:
        transaction.open_journal()
    return transaction


def read(call: Call, internals: AgentInternals, key: str) -> Any:
    """As `Call.read`, for a value that may be changed in place. An example gets its own copy."""
    if call.example_run:
        _copy_for_example(call, internals, key)
    return call.read(internals, key)


def _copy_for_example(call: Call, internals: AgentInternals, key: str) -> None:
    call.lock(internals)
    value = call.transaction.peek(internals, key)
    if type(value) in ATOMS or value is ABSENT:
        return
    within = [each.transaction for each in call.lineage() if each.example_run is call.example_run]
    with mutex:
        if not any(key in each.writes.get(internals, ()) for each in within):
            outermost = within[-1]
            outermost.copies = outermost.copies or {}
            # The original stays alive with its copy, so that no other object gets its `id`.
            outermost.copies[-id(value)] = value
            outermost.writes.setdefault(internals, {})[key] = copy_of(value, outermost.copies)


def read_for_host_code(call: Call, internals: AgentInternals, key: str) -> Any:
    """Nothing tells what the user's own code does to a value, so all of it is kept."""
    value = read(call, internals, key)
    if type(value) not in ATOMS and value is not ABSENT:
        kept_whole = _opened(call).kept_whole
        if id(value) not in kept_whole:
            keep(call, survey([value]).objects.values())
            kept_whole[id(value)] = value
    return value
