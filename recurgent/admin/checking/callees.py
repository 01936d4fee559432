"""Finds the programs that a program calls, on its own agent and on others."""

from __future__ import annotations

import ast
import builtins
import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from ...errors import InvalidCodeError, RecurgentError
from ...runtime import delegation
from ...runtime.agent import Agent
from ...runtime.llm import models
from ...signatures.contract import Contract
from ..catalog import Listing
from ..declarations import Loaded, agent_for, is_agent_class
from .requirements import BUILD, Unmet
from .subject import Subject
from .uses import COMPUTED, PLAIN_METHODS, Child, MethodUse, Receiver, Uses


class Callees:
    """Follows calls. Each agent that they reach has one `Subject`, however often it is reached."""

    def __init__(self, loaded: Loaded | None, overrides: dict[str, Any]) -> None:
        self._loaded, self._overrides = loaded, overrides
        self._subjects: dict[Any, Subject] = {}

    def of(self, subject: Subject, listing: Listing) -> Iterator[tuple[Subject, Listing]]:
        """Raises Unmet for a call that production could not serve."""
        uses = Uses(listing.stored.program)
        for use in uses.methods():
            for receiver, is_whole in self._agents(subject, listing, uses, use.receiver):
                is_certain = use.is_certain and (is_whole or use.method not in PLAIN_METHODS)
                for each in _serving(receiver, use._replace(is_certain=is_certain)):
                    yield receiver, each

    def _agents(
        self, subject: Subject, listing: Listing, uses: Uses, receiver: Receiver
    ) -> Iterator[tuple[Subject, bool]]:
        """The agents that a receiver may be, each with False if it is a collection of them."""
        declaration = subject.production.declaration
        if receiver == "self":
            yield subject, True
        elif isinstance(receiver, Child):
            for parent, _ in self._agents(subject, listing, uses, receiver.parent):
                yield from ((each, True) for each in self._child(parent, uses, receiver))
        elif receiver.startswith("self."):
            key = receiver.removeprefix("self.")
            if isinstance(held := subject.production.state.get(key), Agent):
                yield self._subjects.setdefault(held._internals, Subject(held._internals)), True
            else:
                yield from self._annotated(declaration.field_types.get(key), True)
            for _, other in subject.uses:
                for child, is_whole in other.children_kept_as(receiver):
                    yield from ((each, is_whole) for each in self._child(subject, other, child))
        elif declared := declaration.methods.get(listing.method):
            expected = declared.expectations.get(receiver)
            yield from self._annotated(expected and expected.spec, True)

    def _annotated(self, kind: Any, is_whole: bool) -> Iterator[tuple[Subject, bool]]:
        if self._loaded and is_agent_class(kind):
            if kind not in self._subjects:
                self._subjects[kind] = Subject(agent_for(kind, self._loaded, self._overrides))
            yield self._subjects[kind], is_whole
        for inner in getattr(kind, "__args__", ()):
            yield from self._annotated(inner, False)

    def _child(self, parent: Subject, uses: Uses, child: Child) -> Iterator[Subject]:
        given, settings = uses.arguments_of(child), parent.settings
        computed = [name for name in ("role", "purpose", "settings") if given.get(name) is COMPUTED]
        if computed and settings.frozen:
            raise Unmet(
                f"it computes the {computed[0]} of a child as it runs, so no stored program can be "
                "promised for that child. Spell it out in the program."
            )
        role = given.pop("role", None)
        deliverable = _deliverable(child, given.pop("deliverable", None))
        if computed or not isinstance(role, str):
            return
        asked = {name: value for name, value in given.items() if value is not COMPUTED}
        if not parent.is_whole:
            asked.pop("tools", None)
        # Equal children share a subject, since a program may make a child of its own role.
        inherited = settings.store, settings.frozen, settings.asks, parent.production.grants
        place = role, repr(asked), deliverable, *inherited, *parent.production.host_tools
        if place not in self._subjects:
            try:
                made = Subject(delegation.child_of(parent.production, role, asked)._internals)
            except RecurgentError as error:
                raise Unmet(f"it cannot make its child {role!r}: {error}") from None
            made.is_whole = parent.is_whole
            if deliverable:
                _take_contracts_from_records(made, deliverable)
            self._subjects[place] = made
        yield self._subjects[place]


def _deliverable(child: Child, value: Any) -> str | None:
    """A child's deliverable as its records have it, if that is how the program spells it."""
    if value is not COMPUTED:
        return None if value is None else json.dumps(value, sort_keys=True, default=repr)
    return next(ast.unparse(it.value) for it in child.call.keywords if it.arg == "deliverable")


def _take_contracts_from_records(child: Subject, deliverable: str) -> None:
    """A deliverable may be a class that only the program has, so its records stand in for it."""
    purpose = child.internals.redact(child.settings.purpose or "")
    # A variable or an alias is spelled otherwise in a record, so any deliverable may be meant.
    is_plain = all(hasattr(builtins, name) for name in re.findall(r"\w+", deliverable))
    stores = [it for it in child.of_role() if it.record.contract.get("purpose", "") == purpose]
    for each in sorted(stores, key=lambda it: it.record.contract.get("deliverable") == deliverable):
        stored, method = each.record.contract.get("deliverable"), each.key.method
        if stored == deliverable or (stored and not is_plain):
            child.internals.contracts[method] = Contract.from_store(method, each.key.contract)
    for method in {each.key.method for each in stores} - child.internals.contracts.keys():
        text = json.dumps({"deliverable": deliverable})
        child.internals.contracts[method] = Contract.from_store(method, text)


def _serving(subject: Subject, use: MethodUse) -> list[Listing]:
    """The programs that may serve a call. Raises Unmet if production would have none."""
    title, frozen = f"{subject.label}.{use.method}", subject.settings.frozen
    if use.method in subject.judges and frozen is True:
        error = models.frozen_error(f"it calls the judge {title}, which", is_program=False)
        raise Unmet(str(error))
    declaration = subject.internals.declaration
    data = subject.production.state.keys() | declaration.fields.keys()
    if use.method in subject.judges | subject.on_host | data:
        return []
    found = subject.programs(use.method)
    if not use.is_certain:
        return found
    for method_store in subject.method_stores(use.method):
        method_store.require_whole()
    if use.shape and (declared := declaration.methods.get(use.method)):
        try:
            declared.signature.bind(*range(use.shape[0]), **dict.fromkeys(use.shape[1]))
        except TypeError as error:
            raise Unmet(f"it calls {title} wrongly: {error}.") from None
    found = [each for each in found if _takes(each, use)]
    usable = [each for each in found if use.has_constant_arguments or not each.stored.only_for]
    if frozen and not usable and not (frozen == "code" and subject.may_have_other_judges):
        lack = "whose program serves a single value" if found else "which has no program for that"
        raise Unmet(f"it calls {title}, {lack}. Add an example that reaches the call. {BUILD}")
    return found


def _takes(listing: Listing, use: MethodUse) -> bool:
    """Whether a call fills the parameters that the program was written for."""
    shape, program = listing.method_store.key[2:4], listing.stored.program
    header = listing.method_store.record.contract.get("header", "")
    is_variadic = re.search(r"[(,] \*+\w", header.partition("\n")[0])
    if use.shape is None or use.shape == shape or (header and not is_variadic):
        return True
    with contextlib.suppress(InvalidCodeError):
        return {*program.places(use.shape).values()} == {*program.places(shape).values()}
    return False
