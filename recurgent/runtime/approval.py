"""A program that a person has edited or approved is changed only with their approval."""

from __future__ import annotations

import shlex

from ..errors import ContractViolationError, RecurgentError, error_class
from ..programs.program import Program
from ..programs.records import Change
from ..programs.versions import Waiting
from ..settings import Settings
from ..signatures.previews import call_text, cut
from . import masking
from .bound_call import BoundCall
from .fit import Misfit
from .internals import AgentInternals

_CAUSE_LIMIT = 2000


def is_needed(bound: BoundCall, program: Program) -> bool:
    """Whether this is new code for a method in which a person has had a hand."""
    method_store = bound.method_store
    is_new = not any(stored.program.is_like(program) for stored in method_store.programs())
    return is_new and method_store.is_protected


def could_act(bound: BoundCall, program: Program) -> bool:
    """Whether running the program could do something that no rollback undoes."""
    internals = bound.internals
    settings, declaration = internals.settings, internals.declaration
    may_reach_host = declaration.on_host and program.source.called_on_self
    return bool(settings.write or settings.hosts or [*internals.host_tools] or may_reach_host)


def raise_if_waiting(bound: BoundCall) -> None:
    """While one change waits for this declaration, no other is written."""
    waiting = bound.method_store.waiting()
    if waiting and bound.method_store.is_declared_as(waiting.change.terms):
        raise waiting_error(bound, waiting)


def explain(bound: BoundCall, change: Change, existing: Misfit | None) -> None:
    """Add what caused the change, for the person who may have to approve it."""
    names, redact = masking.argument_names(bound.call, len(bound.args)), masking.masker(bound.call)
    change.call = call_text(bound.method, bound.args, bound.kwargs, names=names, redact=redact)
    cause = f"The program {existing.why}" if existing else ""
    if error := failure_of_stored(bound):
        cause, change.error_type = str(error), error.error_type
    change.cause = cut(redact(cause), _CAUSE_LIMIT)


def waiting_error(bound: BoundCall, waiting: Waiting) -> RecurgentError:
    """The present call's own failure, if it had one, with the way to the change that waits."""
    failure = failure_of_stored(bound)
    raised = (failure.exception, failure.exception_classes) if failure else (None, ())
    error = error_class(failure.error_type if failure else waiting.change.error_type).like(
        (f"{failure}\n" if failure else "")
        + f"A person has edited or approved {bound.call.title}, so its change waits for approval. "
        + how_to_approve(bound.internals, bound.method),
        *raised,
    )
    return error.for_a_person()


def how_to_approve(internals: AgentInternals, method: str) -> str:
    """The commands, with the store where it is not the one that they would find."""
    store = internals.settings.store
    is_found = store in (None, Settings.resolve({}, needed=()).store)
    option = "" if is_found else f" --store {shlex.quote(str(store))}"
    return (
        f"Read it with `recurgent programs pending{option}`, and accept it with "
        f"`recurgent programs approve {shlex.join([internals.label, method])}{option}`."
    )


def unkept_error(bound: BoundCall) -> RecurgentError:
    return ContractViolationError(
        f"A person has edited or approved {bound.call.title}, and its change cannot wait for "
        "approval, because it holds a secret. Edit the program yourself."
    ).for_a_person()


def failure_of_stored(bound: BoundCall) -> RecurgentError | None:
    return next((each.error for each in bound.call.failures if not each.number), None)
