"""The store as people see it: programs by role and method, and a check of their examples."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import RecurgentError, UsageError
from . import doctests, examples
from .agent import Agent
from .call import Call
from .contract import Contract
from .core import Core
from .program import class_name
from .shelf import Kept, Shelf
from .store import Store


@dataclass(frozen=True)
class Listing:
    shelf: Shelf
    kept: Kept

    @property
    def title(self) -> str:
        return f"{label(self.shelf)}.{self.shelf.key.method}"

    @property
    def path(self) -> str:
        return self.shelf.folder.where(self.kept.file)

    @property
    def needs_from_class(self) -> list[str]:
        """The real methods, properties and constants that it uses, which no store holds."""
        program = self.kept.program
        used = {*program.source.called_on_self, *program.state_read}
        return sorted(used & {*self.shelf.record.owner.get("on_host", ())})


@dataclass(frozen=True)
class Verdict:
    title: str
    passed: bool
    detail: str


def label(shelf: Shelf) -> str:
    return str(shelf.record.owner.get("name") or shelf.key.role.partition("\n")[0][:60])


def shelves(store: Store, role: str | None = None, method: str | None = None) -> list[Shelf]:
    """A role goes by its text or its class's name, in any case. Raises if nothing matches."""
    everything = store.shelves()
    for shelf in everything:
        shelf.kept()

    def names(shelf: Shelf) -> set[str]:
        return {name.lower() for name in (shelf.key.role, label(shelf), class_name(shelf.key.role))}

    found = [shelf for shelf in everything if role in (None, shelf.key.role)]
    found = found or [shelf for shelf in everything if str(role).lower() in names(shelf)]
    if role and not found:
        known = ", ".join(sorted({*map(label, everything)})) or "none"
        raise UsageError(f"{store.folder.where('')} has no role {role!r}. Its roles: {known}.")
    if method and not any(shelf.key.method == method for shelf in found):
        known = ", ".join(sorted({shelf.key.method for shelf in found}))
        raise UsageError(f"{role} has no stored method {method!r}. Its methods: {known}.")
    return [shelf for shelf in found if method in (None, shelf.key.method)]


def listings(found: list[Shelf]) -> list[Listing]:
    return [Listing(shelf, kept) for shelf in found for kept in shelf.kept()]


def check_store(store: Store, role: str | None, settings: dict[str, Any]) -> Iterator[Verdict]:
    """Rerun taught examples, and the calls that each docstring's examples made. Asks no model."""
    found = shelves(store, role)
    for name in store.damaged if role is None else ():
        yield Verdict(store.folder.where(name), False, "the file is damaged")
    for shelf in found:
        for name in shelf.damaged:
            yield Verdict(store.folder.where(name), False, "the file is damaged")
        for listing in listings([shelf]):
            if needed := listing.needs_from_class:
                detail = f"skipped: it uses `{needed[0]}`, so it needs --agent MODULE:CLASS"
                yield Verdict(listing.title, True, detail)
            else:
                yield _check(_stand_in(store, shelf, settings), listing)


def check_class(kind: type[Agent], settings: dict[str, Any]) -> Iterator[Verdict]:
    """Run a typed agent's docstrings as they are now, and notice methods with no program."""
    core = kind(**settings, frozen=True)._core
    found = listings(current_shelves(core))
    for name, declared in core.declaration.methods.items():
        if not declared.is_judge and all(each.shelf.key.method != name for each in found):
            yield Verdict(
                f"{core.label}.{name}", False, "no program is stored for this declaration"
            )
    for listing in found:
        yield _check(core, listing)


def current_shelves(core: Core) -> list[Shelf]:
    """Those of the agent's role that were written for its contracts."""
    found = core.store.shelves(core.role)
    return [shelf for shelf in found if shelf.key.contract == core.contract(shelf.key.method).text]


def _stand_in(store: Store, shelf: Shelf, settings: dict[str, Any]) -> Core:
    """An agent that finds the role's programs without having the class that declared them."""
    core = Agent(shelf.key.role, **settings, frozen=True)._core
    for each in [*sorted(store.shelves(shelf.key.role), key=last_written), shelf]:
        core.contracts[each.key.method] = Contract.from_store(each.key.method, each.key.contract)
    for key, text in shelf.record.owner.get("defaults", {}).items():
        with contextlib.suppress(ValueError, SyntaxError):
            core.state[key] = ast.literal_eval(text)
    return core


def last_written(shelf: Shelf) -> str:
    return max((kept.entry.current.created for kept in shelf.kept()), default="")


def _check(core: Core, listing: Listing) -> Verdict:
    shelf, program = listing.shelf, listing.kept.program
    is_stored = core.contract(shelf.key.method).is_stored
    recorded = [*shelf.record.taught, *(listing.kept.entry.examples if is_stored else ())]

    def replay_all(_call: Call) -> int:
        for example in recorded:
            examples.replay(core, shelf, program, example, "example")
        examples.run_doctests(core, shelf, program)
        declared = core.declaration.methods.get(shelf.key.method)
        return len(recorded) + (len(doctests.parse(declared)) if declared else 0)

    try:
        count = Call(core, shelf.key.method).run(replay_all)
    except (examples.Disagreement, RecurgentError) as failure:
        return Verdict(listing.title, False, str(failure))
    detail = f"{count} example{'' if count == 1 else 's'}"
    if listing.kept.only_for:
        detail += "; it ignores an argument, so it serves only the value that it was written for"
    return Verdict(listing.title, True, detail)
