"""Turns an agent's programs into one ordinary module with one plain class."""

from __future__ import annotations

import ast
import datetime
import inspect
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from ..admin import catalog
from ..admin.catalog import Listing
from ..errors import UsageError
from ..notices import notice
from ..programs import kinds
from ..programs.method_store import StoredProgram
from ..programs.program import class_name, function_name, undefined_names
from ..programs.store import Store
from ..runtime import fit, masking, storing
from ..runtime.agent import Agent
from ..runtime.call import Call
from ..runtime.functions import internals_of
from ..runtime.generation import replies
from ..runtime.internals import AgentInternals
from ..signatures import outlines
from ..storage.redaction import MASK
from . import definitions, records
from .methods import ClassBody, as_async, indent, with_plain_dates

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
#: What `Agent` gives its subclasses, for the classes that use it.
_INHERITED = {
    "remember": "def remember(self, /, **state):\n    vars(self).update(state)\n    return self",
    "runtime_context": "@property\ndef runtime_context(self):\n    return vars(self)",
}
_NOT_COPIED = {"_declaration", "_abc_impl", "_is_protocol", "__init__", "__init_subclass__"}


def export(agent: Agent) -> str:
    """The source of a module with the agent's programs as one class. It runs unsandboxed."""
    internals = internals_of(agent)
    declaration, state = internals.declaration, dict(agent.runtime_context)
    found = catalog.current_listings(internals)
    # Of the programs for one kind of call, the last that fits the state is the one that wins.
    found.sort(key=lambda each: fit.closeness(internals, state, each.stored))
    title, label = declaration.name or class_name(internals.masked_role), internals.label
    called = {name for each in found for name in each.stored.program.source.called_on_self}
    awaited = {name for name, declared in declaration.methods.items() if declared.is_async}
    for name in sorted(awaited & called):
        notice(f"{label}.{name} is exported without `async`, because a program calls it")
    awaited -= called
    members = {**declaration.on_host, **declaration.computed, **_private(internals)}
    real = {name: definitions.member_source(name, member) for name, member in members.items()}
    scope = definitions.scope_of(internals, found, state)
    # The names in the caller's own code are taken before any program's.
    taken = {name for text in real.values() for name in undefined_names(text)} - real.keys()
    taken |= {
        kind.__name__ for name in declaration.methods for kind in internals.contract(name).classes
    }
    callers = definitions.needed(taken, scope, [title])
    body = _class_body(title, label, found, scope, callers, awaited)
    for name, declared in declaration.methods.items():
        if name not in body.methods:
            if not declared.is_judge and all(each.method != name for each in found):
                notice(f"{label}.{name} has no program yet; call it once, then export again")
            text = _unwritten(internals, name, declared)
            body.methods[name] = as_async(text) if name in awaited else text
    for name, text in real.items():
        body.methods[name] = text
        if "super()" in text:
            notice(f"{label}.{name} uses super(), but the exported class has no base: mend it")
    initial = declaration.fresh_state() if declaration.name else _needed(state, found)
    redact = masking.masker(Call(internals))
    literals = {
        key: MASK if storing.is_secret(internals, key, value) else definitions.state_source(value)
        for key, value in initial.items()
    }
    source = redact.code(_module(internals.masked_role, body, literals, scope, []))
    if MASK in source:
        notice(f"the export of {label} has {MASK} where its source has a secret: mend it")
    return source


def _needed(state: dict[str, Any], found: list[Listing]) -> dict[str, Any]:
    """The entries that the programs read. The rest is the user's data, and no part of the code."""
    programs = [each.stored.program for each in found]
    if any(program.reads_any_state for program in programs):
        return state
    return {key: v for key, v in state.items() if any(key in p.state_read for p in programs)}


def export_stored(store: Store, role: str) -> str:
    """Export a role from the store alone, which has classes' fields but not their source."""
    by_age = sorted(catalog.method_stores(store, role), key=catalog.last_written)
    latest = by_age[-1]
    contracts = {each.key.method: each.key.contract for each in by_age}
    of_role = [each for each in by_age if each.key.role == latest.key.role]
    current = [each for each in of_role if each.key.contract == contracts[each.key.method]]
    owner, found = latest.record.owner, catalog.listings(current)
    classes = [text for each in current for text in each.record.contract.get("classes", ())]
    title = owner.get("name") or class_name(latest.key.role)
    body = _class_body(title, catalog.label(latest), found, {}, {})
    valid = [with_plain_dates(records.as_valid_dataclass(text)) for text in dict.fromkeys(classes)]
    source = _module(latest.key.role, body, owner.get("defaults", {}), {}, valid)
    missing = {name for each in found for name in each.needs_from_class}
    missing |= {name for name in undefined_names(source) if owner and name[0].isupper()}
    if missing:
        raise UsageError(
            f"It uses `{min(missing)}`, which only the class has. Export it as MODULE:{title}."
        )
    return source


def _class_body(
    title: str,
    label: str,
    found: list[Listing],
    scope: dict[str, Any],
    callers: dict[str, definitions.Definition],
    awaited: Collection[str] = (),
) -> ClassBody:
    by_method: dict[str, dict[Any, Listing]] = defaultdict(dict)
    for each in found:
        if not each.stored.only_for:
            by_method[each.method][each.method_store.key[2:4]] = each
    for method in {each.method for each in found} - by_method.keys():
        notice(f"{label}.{method} is left out: its program ignores or quotes an input")
    for each in found:
        chosen = by_method.get(each.method, {}).get(each.method_store.key[2:4])
        if chosen and _serves_other_kinds(each.stored, chosen.stored):
            del by_method[each.method]
            notice(
                f"{label}.{each.method} is left out: it has a program for each kind of argument. "
                "Teach it an example of each kind, and call it, to get one program for all"
            )
    body = ClassBody(title, {function_name(method) for method in by_method}, callers)
    for method, by_shape in sorted(by_method.items()):
        header = next(iter(by_shape.values())).method_store.record.contract.get("header")
        programs = {
            shape: records.for_real_classes(each.stored.program, method, scope)
            for shape, each in by_shape.items()
        }
        body.add(function_name(method), programs, header, method in awaited)
    return body


def _serves_other_kinds(one: StoredProgram, other: StoredProgram) -> bool:
    """Whether `one` serves the same state as `other`, with arguments that `other` does not."""
    ours, theirs = one.entry.current.confirmed, other.entry.current.confirmed
    if not (ours and theirs) or one.only_for or one.needs != other.needs:
        return False
    return bool(kinds.conflicting(kinds.of_arguments(ours.kinds), theirs.kinds))


def _unwritten(internals: AgentInternals, name: str, declared: Any) -> str:
    header = with_plain_dates(json.loads(internals.contract(name).text_without_secrets)["header"])
    if not declared.is_judge:
        return f"{header}\n    raise NotImplementedError"
    inputs = ", ".join(f"{key!r}: {key}" for key in declared.signature.parameters)
    returns = outlines.annotation(
        declared.expectations["return"].spec if "return" in declared.expectations else str
    )
    question = f"f'{{self.{name}.__doc__}}\\n\\nThe input: {{inputs!r}}'"
    return f"{header}\n    inputs = {{{inputs}}}\n    return ask({question}, returns={returns})"


def _private(internals: AgentInternals) -> dict[str, Any]:
    """The class's own helpers and special methods, which its real methods may call."""
    return {
        name: member
        for kind in reversed(type(internals.agent).__mro__)
        if kind not in Agent.__mro__
        for name, member in vars(kind).items()
        if name.startswith("_") and name not in _NOT_COPIED
        if not name.startswith("__") or _is_written_in(kind, member)
    }


def _is_written_in(kind: type, member: Any) -> bool:
    """Whether the class's author wrote this method, and not Python or a decorator."""
    return (
        inspect.isfunction(member)
        and member.__qualname__.startswith(f"{kind.__qualname__}.")
        and not inspect.unwrap(member).__code__.co_filename.startswith("<")
        and not member.__name__.startswith("__annotate")
    )


def _module(
    role: str, body: ClassBody, state: dict[str, str], scope: dict[str, Any], classes: list[str]
) -> str:
    """The module's text: imports, the caller's definitions, helpers, and then the class."""
    name, written = body.name, "\n".join(body.methods.values())
    methods = body.methods | {k: v for k, v in _INHERITED.items() if f"self.{k}" in written}
    if remembers := any("self._calls" in text for text in methods.values()):
        state = state | {"_calls": "[]"}
        methods = {k: f"@_remembered\n{v}" if k in body.public else v for k, v in methods.items()}
    members = [outlines.docstring(role, ""), _initialiser(state, written), *methods.values()]
    parts = [*classes, *body.helpers, *([_REMEMBERED] * remembers)]
    parts.append(f"class {name}:\n" + "\n\n".join(map(indent, members)))
    imports, scope = set(body.imports), scope | {"dt": datetime}
    if any(map(_mentions_itself, classes)):
        imports.add("from __future__ import annotations")

    def missing() -> frozenset[str]:
        return undefined_names("\n".join([*imports, *parts]))

    # The caller's own definitions go first, each after those that it needs.
    defined = definitions.bound_names(ast.parse("\n".join([*imports, *parts])).body)
    for text, is_import in definitions.needed(missing(), scope, defined).values():
        imports.add(text) if is_import else parts.insert(0, text)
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
    return "\n\n".join(filter(None, [title, _merged(imports)])) + f"\n\n\n{code}\n"


def _merged(imports: set[str]) -> str:
    """The import statements, sorted and merged into one line for each module."""
    names: dict[str, set[str]] = defaultdict(set)
    for line in imports:
        head, _, tail = line.partition(" import ")
        names[head].update(filter(None, tail.split(", ")))
    lines = [
        f"{head} import {', '.join(sorted(tail))}" if tail else head for head, tail in names.items()
    ]
    return "\n".join(
        sorted(lines, key=lambda line: ("__future__" not in line, line[0] == "f", line))
    )


def _mentions_itself(definition: str) -> bool:
    return bool(re.search(r"(?s)class (\w+)\b.*\b\1\b", definition))


def _initialiser(state: dict[str, str], methods: str) -> str:
    """A secret is not written out. If the methods use it, the constructor requires it."""
    secrets = [key for key, text in state.items() if text == MASK]
    required = [key for key in secrets if key == function_name(key) and key in methods]
    lines = [f"def __init__({', '.join(['self', *['*'] * bool(required), *required])}, **state):"]
    for key, text in state.items():
        if key in required:
            lines.append(f"self.{key} = {key}")
        elif text in ("...", MASK) or len(text) > _STATE_LIMIT:
            lines.append(f"# {key!r} cannot be written out: pass it as a keyword.")
        else:
            text = with_plain_dates(text)
            plain = key == function_name(key)
            lines.append(f"self.{key} = {text}" if plain else f"vars(self)[{key!r}] = {text}")
    return "\n    ".join([*lines, "vars(self).update(state)"])
