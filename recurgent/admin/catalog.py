"""The store as people see it: programs by role and method, and a check of their examples."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import RecurgentError, UsageError
from ..programs import doctests
from ..programs.method_store import MethodStore, StoredProgram
from ..programs.program import class_name
from ..programs.store import Store
from ..runtime.agent import Agent
from ..runtime.call import Call
from ..runtime.generation import examples
from ..runtime.internals import AgentInternals
from ..signatures.contract import Contract


@dataclass(frozen=True)
class Listing:
    """A stored program, with the method store that it is in."""

    method_store: MethodStore
    stored: StoredProgram

    @property
    def method(self) -> str:
        return self.method_store.key.method

    @property
    def title(self) -> str:
        return f"{label(self.method_store)}.{self.method}"

    @property
    def path(self) -> str:
        return self.method_store.folder.where(self.stored.file)

    @property
    def needs_from_class(self) -> list[str]:
        """The real methods, properties and constants that it uses, which no store holds."""
        program = self.stored.program
        used = {*program.source.called_on_self, *program.state_read}
        return sorted(used & {*self.method_store.record.owner.get("on_host", ())})


@dataclass(frozen=True)
class Verdict:
    """One line of `recurgent check`."""

    title: str
    passed: bool
    detail: str


def label(method_store: MethodStore) -> str:
    return str(
        method_store.record.owner.get("name") or method_store.key.role.partition("\n")[0][:60]
    )


def method_stores(
    store: Store, role: str | None = None, method: str | None = None
) -> list[MethodStore]:
    """A role goes by its text or its class's name, in any case. Raises if nothing matches."""
    everything = store.method_stores()
    for method_store in everything:
        method_store.programs()

    def names(method_store: MethodStore) -> set[str]:
        return {
            name.lower()
            for name in (
                method_store.key.role,
                label(method_store),
                class_name(method_store.key.role),
            )
        }

    found = [method_store for method_store in everything if role in (None, method_store.key.role)]
    found = found or [
        method_store for method_store in everything if str(role).lower() in names(method_store)
    ]
    if role and not found:
        known = ", ".join(sorted({*map(label, everything)})) or "none"
        raise UsageError(f"{store.folder.where('')} has no role {role!r}. Its roles: {known}.")
    if method and not any(method_store.key.method == method for method_store in found):
        known = ", ".join(sorted({method_store.key.method for method_store in found}))
        raise UsageError(f"{role} has no stored method {method!r}. Its methods: {known}.")
    return [method_store for method_store in found if method in (None, method_store.key.method)]


def listings(found: list[MethodStore]) -> list[Listing]:
    return [
        Listing(method_store, stored)
        for method_store in found
        for stored in method_store.programs()
    ]


def check_store(store: Store, role: str | None, settings: dict[str, Any]) -> Iterator[Verdict]:
    """Rerun taught examples, and the calls that each docstring's examples made. Asks no model."""
    found = method_stores(store, role)
    for name in store.damaged if role is None else ():
        yield Verdict(store.folder.where(name), False, "the file is damaged")
    for method_store in found:
        for name in method_store.damaged:
            yield Verdict(store.folder.where(name), False, "the file is damaged")
        for listing in listings([method_store]):
            if needed := listing.needs_from_class:
                detail = f"skipped: it uses `{needed[0]}`, so it needs --agent MODULE:CLASS"
                yield Verdict(listing.title, True, detail)
            else:
                yield _check(_stand_in(store, method_store, settings), listing)


def check_class(kind: type[Agent], settings: dict[str, Any]) -> Iterator[Verdict]:
    """Run a typed agent's docstrings as they are now, and notice methods with no program."""
    internals = kind(**settings, frozen=True)._internals
    found = listings(current_method_stores(internals))
    for name, declared in internals.declaration.methods.items():
        if not declared.is_judge and all(each.method != name for each in found):
            yield Verdict(
                f"{internals.label}.{name}", False, "no program is stored for this declaration"
            )
    for listing in found:
        yield _check(internals, listing)


def current_method_stores(internals: AgentInternals) -> list[MethodStore]:
    """The method stores of the agent's role that belong to its present contracts."""
    found = internals.store.method_stores(internals.role)
    return [
        method_store
        for method_store in found
        if method_store.key.contract == internals.contract(method_store.key.method).text
    ]


def _stand_in(store: Store, method_store: MethodStore, settings: dict[str, Any]) -> AgentInternals:
    """An agent that finds the role's programs without having the class that declared them."""
    internals = Agent(method_store.key.role, **settings, frozen=True)._internals
    for each in [
        *sorted(store.method_stores(method_store.key.role), key=last_written),
        method_store,
    ]:
        internals.contracts[each.key.method] = Contract.from_store(
            each.key.method, each.key.contract
        )
    for key, text in method_store.record.owner.get("defaults", {}).items():
        with contextlib.suppress(ValueError, SyntaxError):
            internals.state[key] = ast.literal_eval(text)
    return internals


def last_written(method_store: MethodStore) -> str:
    return max((stored.entry.current.created for stored in method_store.programs()), default="")


def _check(internals: AgentInternals, listing: Listing) -> Verdict:
    method_store, program = listing.method_store, listing.stored.program
    is_stored = internals.contract(method_store.key.method).is_stored
    recorded = [*method_store.record.taught, *(listing.stored.entry.examples if is_stored else ())]

    def replay_all(_call: Call) -> int:
        for example in recorded:
            examples.replay(internals, method_store, program, example, "example")
        examples.run_doctests(internals, method_store, program)
        declared = internals.declaration.methods.get(method_store.key.method)
        return len(recorded) + (len(doctests.parse(declared)) if declared else 0)

    try:
        count = Call(internals, method_store.key.method).run(replay_all)
    except (examples.Disagreement, RecurgentError) as failure:
        return Verdict(listing.title, False, str(failure))
    detail = f"{count} example{'' if count == 1 else 's'}"
    if listing.stored.only_for:
        detail += "; it ignores an argument, so it serves only the value that it was written for"
    return Verdict(listing.title, True, detail)
