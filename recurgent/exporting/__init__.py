"""Turns an agent's programs into one ordinary module with one plain class."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from typing import Any

from ..admin import catalog
from ..admin.checking import example_runs, store_checks
from ..admin.checking.subject import Subject
from ..errors import UsageError
from ..notices import notice
from ..programs.program import undefined_names
from ..programs.store import Store
from ..runtime import masking
from ..runtime.agent import Agent
from ..runtime.call import Call
from ..runtime.functions.operations import internals_of
from ..storage.redaction import MASK, Redactor
from . import definitions, from_agent, from_store, module


def export(agent: Agent | Callable[..., Any]) -> str:
    """The source of a module with the agent as one class, or the function. It runs unsandboxed."""
    internals = internals_of(agent)
    for each in catalog.method_stores_of(internals):
        each.require_whole()
    plan = from_agent.plan_of(internals)
    for listing in plan.listings:
        _refuse(listing.title, example_runs.first_failure(Subject(internals), [listing]))
    source = module.source_of(plan)
    return _finished(source, internals.label, masking.masker(Call(internals)))


def export_class(kind: type[Agent], settings: dict[str, Any]) -> str:
    """Export a typed agent that is made for the purpose."""
    try:
        inspect.signature(kind).bind(**settings)
    except TypeError as error:
        raise UsageError(
            f"{kind.__name__} cannot be made here: {error}. Make one in Python, and pass it to "
            "recurgent.export()."
        ) from None
    return export(kind(**settings))


def export_stored(store: Store, role: str) -> str:
    """Export a role from the store alone, with the settings that are in force."""
    for each in catalog.method_stores(store, role):
        each.require_whole()
    try:
        plan = from_store.plan_of(store, role)
        source = module.source_of(plan)
    except (SyntaxError, ValueError, IndexError, RecursionError) as error:
        raise UsageError(
            f"{role} cannot be exported, because one of its records in {store.folder.where('')} "
            f"has a declaration that cannot be read ({error}). Mend it, or restore it."
        ) from error
    overrides = {"store": store.folder.where("") or False}
    for listing in plan.listings:
        _refuse(listing.title, store_checks.obstacle_to_use(store, listing.method_store, overrides))
    if plan.headers or plan.state or plan.deliverable:
        defined = definitions.bound_names(ast.parse(source).body)
        for name in sorted(definitions.names_in(source) - defined):
            if name[0].isupper():
                raise from_store.needs_class(plan, f"It uses `{name}`")
    return _finished(source, plan.label, Redactor())


def _refuse(title: str, obstacle: str | None) -> None:
    if obstacle:
        raise UsageError(
            f"{title} is not exported, because {obstacle}. Call it once, and export again."
        )


def _finished(source: str, label: str, redact: Redactor) -> str:
    for name in sorted(undefined_names(source)):
        notice(f"the export of {label} uses `{name}`, which cannot be copied: define it there")
    source = redact.code(source)
    if MASK in source:
        notice(f"the export of {label} has {MASK} where its source has a secret: mend it")
    return source
