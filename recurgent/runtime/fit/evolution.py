"""Compares an agent's declaration with the one that a stored program was written for."""

from __future__ import annotations

import sys

from ...notices import notice_once
from ...programs import declarations, quoting
from ...programs.method_store import StoredProgram
from ...programs.program import Program
from ...programs.records import Confirmed, Terms
from ...signatures import outlines
from ...storage.redaction import redact_secrets
from ..bound_call import BoundCall
from ..internals import AgentInternals


def fits(internals: AgentInternals, method: str, stored: StoredProgram) -> bool:
    known = stored.entry.current.confirmed
    if stored.outdated or known is None or internals.contract(method).is_stored:
        return not stored.outdated
    return _is_confirmed(internals, method, known)


def is_own(bound: BoundCall, stored: StoredProgram) -> bool:
    """Whether a program that does not fit was written for this very class, before it changed."""
    internals, method_store = bound.internals, bound.method_store
    if stored.outdated or not (origin := internals.origin(bound.method)):
        return True
    if origin.is_local:
        # A function may make its class with several declarations. One that returns lives beside
        # the others.
        earlier = (each.version.confirmed for each in method_store.earlier(stored))
        if any(_is_confirmed(internals, bound.method, known) for known in filter(None, earlier)):
            return False
    is_same_class = stored.entry.current.subclass == subclass(bound)
    return is_same_class and origin.is_owner(method_store.record.owner, has_same_role=True)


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
    if any(fits(internals, bound.method, each) for each in programs):
        return False
    if isinstance(served, dict):
        served = method_store.served[internals.declaration] = method_store.in_memory(served)
        notice_once(
            f"the store now has {bound.call.title} for another declaration, so this class goes on "
            "with its earlier program in memory"
        )
    bound.method_store = internals.use_instead(served)
    return True


def members(bound: BoundCall, program: Program) -> dict[str, str]:
    """The method's limits and descriptions, and the members of its class that the program uses."""
    internals, names = bound.internals, {bound.method, *program.names_on_self}
    names -= internals.declaration.computed.keys()
    constants = internals.declaration.computed.items()
    names |= {name for name, value in constants if quoting.quotes(program, value, name)}
    terms = {name: _terms(internals, bound.method, name) for name in sorted(names)}
    return {name: text for name, text in terms.items() if text or name == bound.method}


def _is_confirmed(internals: AgentInternals, method: str, known: Confirmed) -> bool:
    def is_same(old: str, new: str) -> bool:
        # `python -OO` drops the docstrings of classes, which are among the descriptions.
        return old == new or (sys.flags.optimize > 1 and {*new.splitlines()} <= {*old.splitlines()})

    return any(
        all(is_same(text, _terms(internals, method, name)) for name, text in each.items())
        for each in known.declarations
    )


def difference(bound: BoundCall, stored: StoredProgram) -> str:
    """How the declaration differs from the last that the program was confirmed for."""
    now, known = Terms.of(bound.method_store.key), stored.entry.current.confirmed
    before = known.declarations[-1] if known and known.declarations else {}
    old = [*declarations.parts(stored.outdated or now), *before.values()]
    new = [*declarations.parts(now), *(_terms(bound.internals, bound.method, n) for n in before)]
    return bound.internals.redact.code(declarations.difference(old, new))


def _terms(internals: AgentInternals, method: str, name: str) -> str:
    if name == method:
        terms = "\n".join(internals.contract(method).remarks)
    elif name in internals.declaration.computed:
        terms = f"{name} = {outlines.literal(internals.declaration.computed[name])}"
    else:
        terms = internals.declaration.terms(name)
    return terms and redact_secrets(terms)
