"""Turns an agent's programs into one ordinary module with one plain class."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from typing import Any

from ...errors import UsageError
from ...notices import notice
from .. import catalog, outlines, replies
from ..agent import Agent
from ..catalog import Listing
from ..core import Core
from ..functions import core_of
from ..program import class_name, function_name, undefined_names
from ..store import Store
from . import definitions
from .methods import ClassBody, indent

_STATE_LIMIT = 5000

_ASK = """\
def ask(prompt, returns=str):
    return recurgent.ask(recurgent.Agent({role!r}), prompt, returns)"""
_REFUSED = '''\
class Refused(Exception):
    """A deliberate no."""'''
_REMEMBERED = """\
def _remembered(method):
    @functools.wraps(method)
    def call(self, /, *args, **kwargs):
        earlier = self._calls
        result = method(self, *args, **kwargs)
        entry = {"method": method.__name__, "args": list(args), "kwargs": kwargs, "result": result}
        self._calls = [*earlier[-49:], entry]
        return result

    return call"""


def export(agent: Agent) -> str:
    """The source of a module with the agent's programs as one class. It runs unsandboxed."""
    core = core_of(agent)
    declaration, state = core.declaration, dict(agent.runtime_context)
    found = catalog.listings(catalog.current_shelves(core))
    # Of the programs for one kind of call, the last that fits the state is the one that wins.
    found.sort(key=lambda each: (state.keys() >= {*each.kept.needs}, len(each.kept.needs)))
    body = _class_body(core.label, found)
    for name, declared in declaration.methods.items():
        if name not in body.methods:
            body.methods[name] = _unwritten(core, name, declared)
    for name, member in {**declaration.on_host, **declaration.computed, **_private(core)}.items():
        body.methods[name] = definitions.member_source(name, member)
    initial = declaration.fresh_state() if declaration.name else state
    scope = definitions.scope_of(core, found, state)
    name = declaration.name or class_name(core.role)
    literals = {key: outlines.literal(value) for key, value in initial.items()}
    return core.redact(_module(name, core.role, body, literals, scope, []))


def export_stored(store: Store, role: str) -> str:
    """The same from the store alone, which has the fields of classes but not their source."""
    shelves = sorted(catalog.shelves(store, role), key=catalog.last_written)
    latest = shelves[-1]
    contracts = {each.key.method: each.key.contract for each in shelves}
    shelves = [
        each
        for each in shelves
        if (each.key.role, each.key.contract) == (latest.key.role, contracts[each.key.method])
    ]
    owner, found = latest.record.owner, catalog.listings(shelves)
    used = {name for each in found for name in each.kept.program.state_read}
    used |= {name for each in found for name in each.kept.program.source.called_on_self}
    if missing := sorted(used & {*owner.get("on_host", ())}):
        raise UsageError(
            f"Its programs use `{missing[0]}`, which only the class has. "
            f"Export it as MODULE:{owner['name']}."
        )
    classes = [text for each in shelves for text in each.record.contract.get("classes", ())]
    return _module(
        owner.get("name") or class_name(latest.key.role),
        latest.key.role,
        _class_body(catalog.label(latest), found),
        owner.get("defaults", {}),
        {},
        [*dict.fromkeys(classes)],
    )


def _class_body(label: str, found: list[Listing]) -> ClassBody:
    by_method: dict[str, dict[Any, Listing]] = defaultdict(dict)
    for each in found:
        if not each.kept.only_for:
            by_method[each.shelf.key.method][each.shelf.key[2:4]] = each
    for method in {each.shelf.key.method for each in found} - by_method.keys():
        notice(f"{label}.{method} is left out: its program ignores an argument")
    body = ClassBody({function_name(method) for method in by_method})
    for method, by_shape in sorted(by_method.items()):
        header = next(iter(by_shape.values())).shelf.record.contract.get("header")
        body.add(function_name(method), {k: v.kept.program for k, v in by_shape.items()}, header)
    return body


def _unwritten(core: Core, name: str, declared: Any) -> str:
    header = core.contract(name).header
    if not declared.is_judge:
        notice(f"{core.label}.{name} has no program yet; call it once, then export again")
        return f"{header}\n    raise NotImplementedError"
    inputs = ", ".join(f"{key!r}: {key}" for key in declared.signature.parameters)
    returns = outlines.annotation(
        declared.expectations["return"].spec if "return" in declared.expectations else str
    )
    question = f"f'{{self.{name}.__doc__}}\\n\\nThe input: {{inputs!r}}'"
    return f"{header}\n    inputs = {{{inputs}}}\n    return ask({question}, returns={returns})"


def _private(core: Core) -> dict[str, Any]:
    """The class's own helpers, which its real methods may call."""
    return {
        name: member
        for kind in reversed(type(core.agent).__mro__)
        if kind not in Agent.__mro__
        for name, member in vars(kind).items()
        if name.startswith("_") and not name.startswith("__")
        if name != "_declaration"
    }


def _module(
    name: str,
    role: str,
    body: ClassBody,
    state: dict[str, str],
    scope: dict[str, Any],
    classes: list[str],
) -> str:
    methods = body.methods
    if remembers := any("self._calls" in text for text in methods.values()):
        state = state | {"_calls": "[]"}
        methods = {k: f"@_remembered\n{v}" if k in body.public else v for k, v in methods.items()}
    members = [outlines.docstring(role, ""), _initialiser(state), *methods.values()]
    parts = [*classes, *body.helpers, *([_REMEMBERED] * remembers)]
    parts.append(f"class {name}:\n" + "\n\n".join(map(indent, members)))
    imports = set(body.imports)

    def missing() -> frozenset[str]:
        return undefined_names("\n".join([*imports, *parts]))

    # The caller's own definitions go first, each after those that it needs.
    seen = {"Agent", "Refused", "ask"}
    while wanted := sorted((missing() & scope.keys()) - seen):
        seen.update(wanted)
        for each in wanted:
            text, is_import = definitions.source(each, scope[each])
            imports.add(text) if is_import else parts.insert(0, text)
            scope = definitions.scope_around(scope[each]) | scope
    library = sorted(missing() & {"Agent", "Budget", "RecurgentError", "Refused"})
    if "ask" in missing():
        imports.add("import recurgent")
        parts.insert(-1, _ASK.format(role=role))
    if library == ["Refused"]:
        parts.insert(0, _REFUSED)
    elif library:
        imports.add(f"from recurgent import {', '.join(library)}")
    code = "\n\n\n".join(definitions.in_order(parts))
    imports.update(line for each in missing() for line in replies.imports_for(each, code))
    title = textwrap.fill(f'"""{name}, exported by Recurgent. A model wrote its methods."""', 100)
    ordered = sorted(imports, key=lambda line: ("__future__" not in line, line[0] == "f", line))
    return "\n\n".join(filter(None, [title, "\n".join(ordered)])) + f"\n\n\n{code}\n"


def _initialiser(state: dict[str, str]) -> str:
    lines = ["def __init__(self, **state):"]
    for key, text in state.items():
        if text == "..." or len(text) > _STATE_LIMIT:
            lines.append(f"# {key!r} cannot be written out: pass it as a keyword.")
        else:
            plain = key == function_name(key)
            lines.append(f"self.{key} = {text}" if plain else f"vars(self)[{key!r}] = {text}")
    return "\n    ".join([*lines, "vars(self).update(state)"])
