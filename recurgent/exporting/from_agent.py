"""Plans an export from a live agent, which has its class, its state and its settings."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any

from ..admin import catalog
from ..errors import UsageError
from ..programs.program import class_name
from ..runtime import fit, storing
from ..runtime.agent import Agent
from ..runtime.internals import AgentInternals
from ..signatures import outlines
from ..signatures.declaration import Declared
from . import asking, definitions
from .members import Members
from .plan import FUNCTION_CLASS, Plan
from .spelling import NoSource, Speller

#: The characters of source that one entry of the state may take.
STATE_LIMIT = 1_000_000


def plan_of(internals: AgentInternals) -> Plan:
    declaration, state = internals.declaration, dict(internals.agent.runtime_context)
    found = catalog.current_listings(internals)
    found.sort(key=lambda each: fit.closeness(internals, state, each.stored), reverse=True)
    # A program for a state that is yet to come goes first, since it runs only once that is there.
    found.sort(key=lambda each: state.keys() >= {*each.stored.needs})
    name = declaration.name or class_name(internals.masked_role)
    plan = Plan(
        FUNCTION_CLASS if declaration.function else name,
        internals.label,
        internals.masked_role,
        found,
        asking.kept_settings(internals.settings),
        function=declaration.function,
        awaited={name for name, each in declaration.methods.items() if each.is_async},
        judges={name for name, each in declaration.methods.items() if each.is_judge},
        scope=definitions.scope_of(internals, found, state),
    )
    plan.scope |= {
        each.__name__: each for each in internals.settings.tools if inspect.isroutine(each)
    }
    speller = Speller(plan.scope, type(internals.agent))
    members = Members(type(internals.agent), declaration, speller)
    plan.init_keywords = members.add_initialiser()
    plan.members, plan.constants = members.texts, members.constants
    try:
        _add_declarations(plan, internals, speller)
    except NoSource as error:
        raise UsageError(
            f"{plan.label} cannot be exported, because an annotation has {error}. "
            + definitions.WAY_OUT
        ) from None
    _add_state(plan, internals, state, speller)
    return plan


def _add_declarations(plan: Plan, internals: AgentInternals, speller: Speller) -> None:
    declaration, deliverable = internals.declaration, internals.settings.deliverable
    for name, declared in declaration.methods.items():
        plan.headers[name] = _header(declared, internals, speller)
    for name, kind in declaration.field_types.items():
        default = declaration.defaults.get(name)
        limits = default.metadata if type(default).__name__ == "FieldInfo" else []  # type: ignore[union-attr]
        plan.fields[name] = speller.limited(kind, limits) if limits else speller.annotation(kind)
    if deliverable is not None:
        plan.deliverable = speller.value(deliverable)


def _header(declared: Declared, internals: AgentInternals, speller: Speller) -> str:
    empty = inspect.Parameter.empty

    def annotation(kind: Any) -> Any:
        return kind if kind is empty else outlines.Verbatim(speller.annotation(kind))

    def default(name: str, value: Any) -> Any:
        text = value is empty or _source(internals, name, value, speller) or "..."
        return value if value is empty else outlines.Verbatim(text)

    parameters = [
        each.replace(annotation=annotation(each.annotation), default=default(name, each.default))
        for name, each in declared.signature.parameters.items()
    ]
    returns = annotation(declared.signature.return_annotation)
    rest = str(inspect.Signature(parameters, return_annotation=returns))[1:]
    line = f"def {declared.name}(self{', ' if parameters else ''}{rest}:"
    return f"{line}\n{outlines.docstring(declared.doc)}" if declared.doc else line


def _add_state(
    plan: Plan, internals: AgentInternals, state: dict[str, Any], speller: Speller
) -> None:
    """The defaults, and the entries that programs read. The rest is the user's data, not code."""
    declaration = internals.declaration
    programs = [each.stored.program for each in plan.listings]
    reads_any = bool(plan.judges) or any(program.reads_any_state for program in programs)
    read = {k: v for k, v in state.items() if reads_any or any(k in p.state_read for p in programs)}
    initial = declaration.fresh_state()
    if not declaration.name:
        initial = read
    elif plan.init_keywords is None:
        given = {key: v for key, v in read.items() if key not in internals.made_by_programs}
        is_set_up = type(internals.agent).__init__ is not Agent.__init__
        initial = initial | given if is_set_up else given | initial
    for key, value in initial.items():
        text = _source(internals, key, value, speller)
        default = declaration.defaults.get(key)
        factory = getattr(default, "default_factory", None)
        # Each object gets a new id or time of its own, as each agent did.
        if factory not in (None, dataclasses.MISSING, list, dict, set):
            made = _source(internals, "", factory, speller)
            text = made and (f"({made})()" if made.startswith("lambda") else f"{made}()")
        # A child that a program has made is made again by that program.
        if text or not (isinstance(value, Agent) and key in internals.made_by_programs):
            plan.state[key] = text


def _source(internals: AgentInternals, name: str, value: Any, speller: Speller) -> str | None:
    """None for a secret, and for a value that has no source or too much."""
    try:
        text = None if storing.is_secret(internals, name, value) else speller.value(value)
    except NoSource:
        return None
    return text if text and len(text) <= STATE_LIMIT else None
