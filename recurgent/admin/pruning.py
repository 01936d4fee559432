"""Finds the programs that no declaration of some modules uses any more."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..programs.method_store import MethodStore, StoredProgram
from ..programs.store import Store
from ..runtime.agent import Agent
from ..runtime.internals import AgentInternals
from ..settings import Settings
from . import catalog, declarations
from .checking.class_source import Source
from .declarations import Loaded


class Unused(NamedTuple):
    """A whole method that is unused, or else one of its programs."""

    method_store: MethodStore
    stored: StoredProgram | None = None


def unused(loaded: Loaded, overrides: dict[str, Any]) -> Iterator[Unused]:
    """What these modules declared once and use no more. Other code may share the store."""
    kinds = [*loaded.classes, *loaded.imported]
    agents = [each for kind in kinds for each in declarations.agents_for(kind, loaded, overrides)]
    own = [agent for agent in agents if type(agent.agent) in loaded.classes]
    settings = Settings.resolve(overrides, needed=["store"])
    stores = {Store.at(settings.store): settings} | {each.store: each.settings for each in own}
    for store, settings in stores.items():
        users = [agent for agent in agents if agent.store is store]
        used = {each.contents.stem for agent in users for each in catalog.method_stores_of(agent)}
        for each in catalog.method_stores(store):
            if each.contents.source is not store.folder:
                continue
            if not _is_from(each, loaded, own, settings.project or settings.store):
                continue
            if _is_out_of_reach(each, kinds, settings.project or settings.store):
                continue
            if each.contents.stem not in used and not _is_for_another_agent(each, users):
                yield Unused(each)
            elif not all(stored.outdated for stored in each.programs()):
                # An outdated program is used while it is the only one to amend, or a person's.
                left = (s for s in each.programs() if s.outdated and not s.is_protected)
                yield from (Unused(each, stored) for stored in left)


def _is_from(
    method_store: MethodStore, loaded: Loaded, agents: list[AgentInternals], base: Path | None
) -> bool:
    owner = method_store.record.owner
    if file := base and owner.get("file"):
        path = (base / str(file)).resolve()
        return path in loaded.files or bool(loaded.folder and path.is_relative_to(loaded.folder))
    # Format 1 does not name the file, so there the class must still have its name.
    return "file" not in owner and any(owner.get("name") == a.declaration.name for a in agents)


def _is_out_of_reach(
    method_store: MethodStore, kinds: list[type[Agent]], base: Path | None
) -> bool:
    """Whether its class or function is in the source, though no import gives it a name."""
    name, file = (method_store.record.owner.get(fact) for fact in ("name", "file"))
    function = method_store.record.owner.get("function", "")
    is_made = any((it.__name__, it._declaration.function) == (name, function) for it in kinds)
    if is_made or not (base and file):
        return False
    source = Source((base / file).resolve())
    if function:
        return any(node.name == function for node in source.stubs)
    return any(node.name == name for node in source.classes)


def _is_for_another_agent(method_store: MethodStore, agents: list[AgentInternals]) -> bool:
    """Whether it is for a purpose or a deliverable, which the code may give at run time."""
    contract, method = method_store.record.contract, method_store.key.method
    owners = [a for a in agents if a.declaration.name == method_store.record.owner.get("name")]
    is_declared = any(method in agent.declaration.methods for agent in owners)
    has_method = is_declared if "header" in contract else bool(owners)
    return has_method and bool(contract.keys() & {"purpose", "deliverable"})
