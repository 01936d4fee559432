"""Gets a program from the model: draft it, check it, run it, and keep the one that works."""

from __future__ import annotations

from typing import Any

from ...errors import InvalidCodeError, Refused
from ...programs import doctests, records
from ...programs import program as programs
from ...programs.method_store import StoredProgram, new_version
from ...programs.program import Program
from ...programs.records import Example
from ...signatures import outlines
from .. import execution
from ..bound_call import BoundCall
from ..call import RepairableError
from ..llm import models
from . import examples, prompts, replies


def write(bound: BoundCall, replacing: StoredProgram | None) -> Any:
    call, attempts = bound.call, bound.internals.settings.max_attempts
    if bound.method_store in bound.internals.unrepaired:
        call.failures += (bound.internals.unrepaired.pop(bound.method_store)[1],)
    if bound.contract.declared:
        doctests.parse(bound.contract.declared)  # A malformed example should cost no request.
    for call.attempt in range(1, attempts + 1):
        try:
            program = _draft(bound)
            passed = examples.verify(bound, program, replacing)
            return _first_run(bound, program, passed, replacing)
        except RepairableError as fault:
            abandon(bound, fault)
    error = call.failures[-1].error
    tried = f"{attempts} programs were" if attempts > 1 else "One program was"
    error.add_note(f"{tried} tried (`max_attempts`); the log has the code of each.")
    raise error


def abandon(bound: BoundCall, fault: RepairableError) -> None:
    """Undo a failed attempt so that another can follow, or raise if that would repeat effects."""
    bound.call.failures += (fault,)
    if bound.call.has_effects:
        bound.internals.unrepaired[bound.method_store] = records.pin(bound.packed), fault
        fault.error.add_note(
            "It had already acted on the outside, so it was not run again. "
            "Repeat the call to have it repaired."
        )
        raise fault.error from fault.error.__cause__
    bound.call.roll_back()


def _draft(bound: BoundCall) -> Program:
    call, code = bound.call, None
    call.program = None
    request = prompts.for_program(bound, small=models.is_small(bound.internals))
    reply = code = models.complete(call, request)
    try:
        if request.prefill:
            reply = reply[: replies.function_end(reply)]
        code = replies.code_in(reply, programs.function_name(bound.method))
        given = {
            *bound.internals.host_tools.functions,
            *(kind.__name__ for kind in prompts.classes_of(bound)),
        }
        code = replies.with_imports(code, given)
        declaration = bound.internals.declaration
        code = replies.with_self(code, {*declaration.methods, *declaration.on_host} - given)
        program = programs.check(code, bound.method)
        program.ignored(bound.shape)
    except InvalidCodeError as error:
        raise RepairableError(error, code) from None
    return program


def _first_run(
    bound: BoundCall, program: Program, passed: list[Example], replacing: StoredProgram | None
) -> Any:
    present = bound.call.snapshot(bound.internals).keys()
    needs = sorted(program.state_read & present)
    version = new_version(
        program, needs, bound.pins(program.ignored(bound.shape)), bound.internals.model
    )

    def keep() -> StoredProgram | None:
        # The store is meant to be committed, so a program that quotes a key stays out of it.
        if bound.internals.redact(program.code) != program.code:
            return None
        return bound.method_store.keep(program, version, passed, _owner(bound), replacing)

    try:
        value, tree = execution.run(bound, program)
    except Refused:
        # Saying no is working, unless the program can say nothing else.
        if not program.always_raises:
            keep()
        raise
    if stored := keep():
        examples.remember(bound, stored, tree, forced_repair=replacing is not None)
    return value


def _owner(bound: BoundCall) -> dict[str, Any]:
    declaration = bound.internals.declaration
    if not declaration.name:
        return {}
    defaults = {key: outlines.literal(value) for key, value in declaration.fresh_state().items()}
    return {
        "name": declaration.name,
        "on_host": sorted([*declaration.on_host, *declaration.computed]),
        "defaults": {key: bound.internals.redact(text) for key, text in defaults.items()},
    }
