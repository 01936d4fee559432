"""Gets a program from the model: draft it, check it, run it, and keep the one that works."""

from __future__ import annotations

from typing import Any

from ..errors import InvalidCodeError, Refused
from . import doctests, examples, execution, models, outlines, prompts, records, replies
from . import program as programs
from .call import Fault
from .program import Program
from .records import Example
from .shelf import Kept, new_version
from .task import Task


def write(task: Task, replacing: Kept | None) -> Any:
    call, attempts = task.call, task.core.settings.max_attempts
    if task.shelf in task.core.unrepaired:
        call.failures += (task.core.unrepaired.pop(task.shelf)[1],)
    if task.contract.declared:
        doctests.parse(task.contract.declared)  # A malformed example should cost no request.
    for call.attempt in range(1, attempts + 1):
        try:
            program = _draft(task)
            passed = examples.verify(task, program, replacing)
            return _first_run(task, program, passed, replacing)
        except Fault as fault:
            abandon(task, fault)
    error = call.failures[-1].error
    tried = f"{attempts} programs were" if attempts > 1 else "One program was"
    error.add_note(f"{tried} tried (`max_attempts`); the log has the code of each.")
    raise error


def abandon(task: Task, fault: Fault) -> None:
    """Undo a failed attempt so that another can follow, or raise if that would repeat effects."""
    task.call.failures += (fault,)
    if task.call.has_effects:
        task.core.unrepaired[task.shelf] = records.pin(task.packed), fault
        fault.error.add_note(
            "It had already acted on the outside, so it was not run again. "
            "Repeat the call to have it repaired."
        )
        raise fault.error from fault.error.__cause__
    task.call.roll_back()


def _draft(task: Task) -> Program:
    call, code = task.call, None
    call.program = None
    request = prompts.for_program(task, small=models.is_small(task.core))
    reply = code = models.complete(call, request)
    try:
        if request.prefill:
            reply = reply[: replies.function_end(reply)]
        code = replies.code_in(reply, programs.function_name(task.method))
        given = {*task.core.loans.functions, *(kind.__name__ for kind in prompts.classes_of(task))}
        code = replies.with_imports(code, given)
        declaration = task.core.declaration
        code = replies.with_self(code, {*declaration.methods, *declaration.on_host} - given)
        program = programs.check(code, task.method)
        program.ignored(task.shape)
    except InvalidCodeError as error:
        raise Fault(error, code) from None
    return program


def _first_run(task: Task, program: Program, passed: list[Example], replacing: Kept | None) -> Any:
    present = task.call.snapshot(task.core).keys()
    needs = sorted(program.state_read & present)
    version = new_version(program, needs, task.pins(program.ignored(task.shape)), task.core.model)

    def keep() -> Kept | None:
        # The store is meant to be committed, so a program that quotes a key stays out of it.
        if task.core.redact(program.code) != program.code:
            return None
        return task.shelf.keep(program, version, passed, _owner(task), replacing)

    try:
        value, tree = execution.run(task, program)
    except Refused:
        # Saying no is working, unless the program can say nothing else.
        if not program.always_raises:
            keep()
        raise
    if kept := keep():
        examples.remember(task, kept, tree, forced_repair=replacing is not None)
    return value


def _owner(task: Task) -> dict[str, Any]:
    declaration = task.core.declaration
    if not declaration.name:
        return {}
    defaults = {key: outlines.literal(value) for key, value in declaration.fresh_state().items()}
    return {
        "name": declaration.name,
        "on_host": sorted([*declaration.on_host, *declaration.computed]),
        "defaults": {key: task.core.redact(text) for key, text in defaults.items()},
    }
