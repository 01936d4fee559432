"""Checks that stored programs pass their examples, with no model."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import RecurgentError
from ..programs import doctests
from ..programs.method_store import MethodStore
from ..programs.store import Store
from ..runtime.agent import Agent
from ..runtime.call import Call
from ..runtime.generation import examples
from ..runtime.internals import AgentInternals
from ..signatures.contract import Contract
from .catalog import Listing, current_listings, last_written, listings, method_stores


@dataclass(frozen=True)
class Verdict:
    """One line of `recurgent programs check`."""

    title: str
    passed: bool
    detail: str


def check_store(store: Store, role: str | None, settings: dict[str, Any]) -> Iterator[Verdict]:
    """Rerun taught examples, and the calls that each docstring's examples made. Asks no model."""
    found = method_stores(store, role)
    for fault in store.damaged if role is None else ():
        yield Verdict("the store", False, fault)
    for method_store in found:
        for fault in method_store.contents.faults:
            yield Verdict(method_store.key.method, False, fault)
        for listing in listings([method_store]):
            if needed := listing.needs_from_class:
                detail = f"skipped: it uses `{needed[0]}`, so it needs --agent MODULE:CLASS"
                yield Verdict(listing.title, True, detail)
            else:
                yield _check(_classless_agent(store, method_store, settings), listing)


def check_class(kind: type[Agent], settings: dict[str, Any]) -> Iterator[Verdict]:
    """Run a typed agent's docstrings as they are now, and notice methods with no program."""
    internals = kind(**settings, frozen=True)._internals
    found = current_listings(internals)
    for name, declared in internals.declaration.methods.items():
        if not declared.is_judge and all(each.method != name for each in found):
            title = f"{internals.label}.{name}"
            yield Verdict(title, False, "no program is stored for this declaration")
    for listing in found:
        yield _check(internals, listing)


def _classless_agent(
    store: Store, method_store: MethodStore, settings: dict[str, Any]
) -> AgentInternals:
    """An agent that finds the role's programs without having the class that declared them."""
    role = method_store.key.role
    internals = Agent(role, **settings, frozen=True)._internals
    # Where a method has had several contracts, the last in this order wins.
    for each in [*sorted(store.method_stores(role), key=last_written), method_store]:
        method = each.key.method
        internals.contracts[method] = Contract.from_store(method, each.key.contract)
    for key, text in method_store.record.owner.get("defaults", {}).items():
        with contextlib.suppress(ValueError, SyntaxError):
            internals.state[key] = ast.literal_eval(text)
    return internals


def _check(internals: AgentInternals, listing: Listing) -> Verdict:
    method_store, program = listing.method_store, listing.stored.program
    is_stored = internals.contract(listing.method).is_stored
    taught = (each.whole() for each in method_store.taught if each.example)
    recorded = [*taught, *(listing.stored.entry.examples if is_stored else ())]

    def replay_all(_call: Call) -> int:
        for example in recorded:
            examples.replay(internals, method_store, program, example, "example")
        examples.run_doctests(internals, method_store, program)
        declared = internals.declaration.methods.get(listing.method)
        return len(recorded) + (len(doctests.parse(declared)) if declared else 0)

    try:
        count = Call(internals, listing.method).run(replay_all)
    except (examples.Disagreement, RecurgentError) as failure:
        return Verdict(listing.title, False, str(failure))
    detail = f"{count} example{'' if count == 1 else 's'}"
    if listing.stored.only_for:
        detail += "; it ignores or quotes an input, so it serves only the value that it has seen"
    return Verdict(listing.title, True, detail)
