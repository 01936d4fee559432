"""The store as people see it: programs by role and method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..notices import notice_once
from ..programs import records
from ..programs.method_store import MethodStore, StoredProgram
from ..programs.program import class_name
from ..programs.store import Store
from ..runtime.fit import evolution
from ..runtime.internals import AgentInternals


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
        return self.method_store.contents.source.where(self.stored.file)

    @property
    def needs_from_class(self) -> list[str]:
        """The real methods, properties and constants that it uses, which no store holds."""
        program = self.stored.program
        used = {*program.source.called_on_self, *program.state_read}
        return sorted(used & {*self.method_store.record.owner.get("on_host", ())})


def label(method_store: MethodStore) -> str:
    return str(records.label(method_store.record.owner.get("name"), method_store.key.role))


def method_stores(
    store: Store, role: str | None = None, method: str | None = None
) -> list[MethodStore]:
    """The store's methods, or those of one role. Raises if the role or the method is unknown.

    A role may be given by its text, class, function or module, in any letter case.
    """
    everything = store.method_stores()
    for fault in [*store.damaged, *(f for each in everything for f in each.contents.faults)]:
        notice_once(fault)

    def names(each: MethodStore) -> set[str]:
        own = each.record.owner.get("function") or class_name(each.key.role)
        return {name.lower() for name in (each.key.role, label(each), own)}

    found = [each for each in everything if role in (None, each.key.role)]
    found = found or [each for each in everything if str(role).lower() in names(each)]
    if role and store.damaged and not any(method in (None, each.key.method) for each in found):
        raise UsageError("\n".join(store.damaged))
    if role and not found:
        known = ", ".join(sorted({*map(label, everything)})) or "none"
        raise UsageError(f"{store.folder.where('')} has no role {role!r}. Its roles: {known}.")
    if method and not any(each.key.method == method for each in found):
        known = ", ".join(sorted({each.key.method for each in found}))
        raise UsageError(f"{role} has no stored method {method!r}. Its methods: {known}.")
    return [each for each in found if method in (None, each.key.method)]


def listings(found: list[MethodStore]) -> list[Listing]:
    return [Listing(each, stored) for each in found for stored in each.programs()]


def method_stores_of(internals: AgentInternals) -> list[MethodStore]:
    """The files that the agent's calls would find, which may be for an earlier declaration."""
    declared = internals.declaration.methods
    shapes = {
        (name, each.shape) for name, each in declared.items() if each.shape and not each.is_judge
    }
    for each in internals.store.method_stores():
        method = each.key.method
        if own := declared.get(method):
            has_any_shape = not (own.shape or own.is_judge)
        else:
            has_any_shape = "header" not in each.record.contract
        origin = internals.origin(method)
        is_own_class = origin and each.record.owner.get("name") == origin.name
        is_own_class = is_own_class and not internals.declaration.function
        if has_any_shape and (is_own_class or each.key.role == internals.stored_role):
            shapes.add((method, each.key[2:4]))
    found = {each: internals.method_store(*each) for each in sorted(shapes)}
    return [it if it.programs() else internals.shared_stores.get(k, it) for k, it in found.items()]


def current_listings(internals: AgentInternals) -> list[Listing]:
    """The programs of the agent's role that belong to its present declarations."""
    return [
        each
        for each in listings(method_stores_of(internals))
        if evolution.fits(internals, each.method, each.stored)
    ]


def without_superseded(found: list[MethodStore]) -> list[MethodStore]:
    """Format 1 kept a record for every declaration that a method has had. Only the last counts."""

    def method_of(each: MethodStore) -> Any:
        contract = each.record.contract
        terms: tuple[Any, ...] = contract.get("purpose"), contract.get("deliverable")
        terms += (each.record.owner.get("function"),)
        return label(each), each.key.method, *terms, None if "header" in contract else each.key[2:4]

    latest = {method_of(each): each for each in sorted(found, key=lambda each: each.age)}
    return [
        each
        for each in found
        if not each.contents.released or each.key.contract == latest[method_of(each)].key.contract
    ]
