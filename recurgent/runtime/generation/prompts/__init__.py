"""What models are told. Values appear as short previews, so a prompt stays small."""

from __future__ import annotations

import functools
import itertools
import json
import re
from importlib import resources
from typing import TYPE_CHECKING, Any

from recurgent_providers import Request
from recurgent_providers.base import CODE_SCHEMA

from ....programs.program import class_name, function_name
from ....signatures import outlines
from ....signatures.previews import brief, call_text, cut, preview, type_name
from ....signatures.validation import jsonable
from .. import replies

if TYPE_CHECKING:
    from ....signatures.contract import Contract
    from ...bound_call import BoundCall
    from ...call import Call
    from ...internals import AgentInternals

_STATE_ROOM = 1500
_METHODS_ROOM = 1500
_REMARKS_ROOM = 3000
_FAILED_CODE_ROOM = 6000
_EXAMPLES_SHOWN = 8
_RECENT_CALLS_SHOWN = 3


def method_in(prompt: str) -> str | None:
    """The method that a prompt is about."""
    found = re.search(r"^(?:Write the method for: obj\.|Task: )([^\s(]+)\(", prompt, re.MULTILINE)
    return found[1] if found else None


def for_program(bound: BoundCall, small: bool) -> Request:
    internals = bound.internals
    request = functools.partial(
        Request, model=internals.model, seconds=internals.settings.request_timeout
    )
    wanted = f"Write the method for: obj.{call_text(bound.method, bound.args, bound.kwargs)}"
    parts = [
        *map(outlines.definition, classes_of(bound)),
        internals.host_tools.outline(),
        *_briefings(bound.call),
        _outline(bound, small),
    ]
    if not small:
        parts += [
            _recent_calls(internals),
            _access(internals),
            wanted,
            *_terms(bound),
            *_failures(bound),
        ]
        prompt = internals.redact(_join(parts))
        return request(system=_read("program.txt").strip(), prompt=prompt, schema=CODE_SCHEMA)
    import tomllib

    guide = tomllib.loads(_read("small.toml"))
    # Shown an error, a small model repeats or hides it. A fresh sample does better.
    return request(
        system=guide["system"],
        examples=tuple((shown["prompt"], shown["reply"]) for shown in guide["examples"]),
        prompt=internals.redact(_join([*parts, *_promises(bound), wanted])),
        prefill=bound.contract.header or _opening(bound),
        sample=len(bound.call.failures),
        enough=lambda text: replies.function_end(text) is not None,
    )


def for_answer(
    call: Call, question: str, schema: Any, rejected: tuple[str, str] | None, sample: int
) -> Request:
    internals = call.internals
    purpose = internals.settings.purpose
    system = [f"Your role: {internals.role}", purpose and f"Your purpose: {purpose}"]
    retry = rejected and f"Your last reply was {rejected[0]}\nThat is not valid: {rejected[1]}"
    return Request(
        model=internals.model,
        system=_join(system),
        prompt=internals.redact(_join([*_briefings(call), question, retry])),
        schema=schema,
        sample=sample,
        seconds=internals.settings.request_timeout,
    )


def for_judge(call: Call, contract: Contract, arguments: dict[str, Any]) -> str:
    assert contract.declared
    state = call.snapshot(call.internals)
    # As JSON, so that no text among the inputs can pass for an instruction's heading.
    return _join(
        [
            f"Task: {contract.method}({', '.join(arguments)})",
            contract.declared.doc,
            state and f"What you know, as JSON: {_json(brief(state, call.internals.redact))}",
            arguments and f"The input, as JSON: {_json(jsonable(arguments))}",
        ]
    )


def classes_of(bound: BoundCall) -> list[Any]:
    """The caller's classes that the program will find defined."""
    state = bound.call.snapshot(bound.internals)
    values = [*bound.args, *bound.kwargs.values(), *itertools.islice(state.values(), 50)]
    for value in itertools.islice(values, 200):
        if isinstance(value, list | tuple | set | dict):
            values += itertools.islice(value.values() if isinstance(value, dict) else value, 3)
    declared = bound.internals.declaration.field_types.values()
    return outlines.classes_in([*bound.contract.classes, *declared, *map(type, values)])


def _briefings(call: Call) -> list[str]:
    return [memory.briefing(call) for memory in call.internals.memories]


def _outline(bound: BoundCall, small: bool) -> str:
    """The agent as one growing class."""
    internals = bound.internals
    lines = [f"class {internals.declaration.name or class_name(internals.role)}:"]
    lines.append(outlines.docstring(internals.role))
    if state := _state(bound, with_types=not small):
        lines += ["    def __init__(self):", *(f"        {line}" for line in state)]
    for method in () if small else _other_methods(bound):
        lines += ["", *(f"    {line}".rstrip() for line in method.rstrip().split("\n"))]
    return "\n".join(lines)


def _state(bound: BoundCall, with_types: bool) -> list[str]:
    state, room = bound.call.snapshot(bound.internals), _STATE_ROOM
    lines: list[str] = []
    declared = bound.internals.declaration.field_types
    for key, value in state.items():
        if room < 0:
            rest = [*state][len(lines) :]
            return [*lines, cut(f"# and {len(rest)} more: {', '.join(rest[:50])}", 500)]
        target = f"self.{key}" if key.isidentifier() else f"context[{preview(key)}]"
        kind = outlines.annotation(declared[key]) if key in declared else type_name(value)
        lines.append(f"{target}{f': {kind}' if with_types else ''} = {preview(value)}")
        room -= len(lines[-1])
    return lines


def _other_methods(bound: BoundCall) -> list[str]:
    internals, declaration = bound.internals, bound.internals.declaration
    methods = {name: outlines.stub(name, member) for name, member in declaration.on_host.items()}
    for name, member in declaration.computed.items():
        shown = ": Any" if hasattr(member, "__get__") else f" = {preview(member)}"
        methods[name] = f"{name}{shown}  # read-only"
    methods |= {name: outlines.stub(name, d.function) for name, d in declaration.methods.items()}
    room = _METHODS_ROOM
    for method_store in internals.store.method_stores(internals.role):
        name = method_store.key.method
        if name != bound.method and name not in methods and (stored := method_store.programs()):
            code = stored[-1].program.code
            whole = stored[-1].program.function and len(code) < room
            methods[name] = code if whole else f"def {function_name(name)}(self, ...): ..."
            room -= len(methods[name])
    methods.pop(bound.method, None)
    return [*methods.values()][:40]


def _recent_calls(internals: AgentInternals) -> str:
    lines = [
        cut(f"obj.{call_text(c['method'], c['args'], c['kwargs'])} -> {preview(c['result'])}", 160)
        for c in [*internals.recent_calls][-_RECENT_CALLS_SHOWN:]
    ]
    return "\n".join(["Its latest calls:", *lines]) if lines else ""


def _access(internals: AgentInternals) -> str:
    verbs = {"read": "read", "write": "write", "hosts": "reach", "imports": "import"}
    granted = {verbs[name]: items for name, items in internals.grants._asdict().items() if items}
    return "\n".join(
        f"It may {verb}: {cut(', '.join(items), 500)}" for verb, items in granted.items()
    )


def _terms(bound: BoundCall) -> list[str]:
    if header := bound.contract.header:
        return [f"It is declared so, and must pass any examples:\n{header}", *_promises(bound)]
    kinds = [
        *map(type_name, bound.args),
        *(f"{k}: {type_name(v)}" for k, v in bound.kwargs.items()),
    ]
    terms = f"Name it `{function_name(bound.method)}`."
    terms += f" The arguments' types: {cut(', '.join(kinds), 500)}." if kinds else ""
    if bound.internals.settings.smart_setters and bound.method.startswith("set_"):
        terms += f" It runs when `self.{bound.method[4:]}` is assigned: keep related state in step."
    return [terms, *_promises(bound)]


def _promises(bound: BoundCall) -> list[str]:
    contract, unpack = bound.contract, bound.internals.codec.unpack
    lines = [f"The object's purpose: {contract.purpose}"] if contract.purpose else []
    if contract.deliverable is not None:
        lines.append(f"The result must fit: {contract.deliverable_text}")
    if contract.remarks:
        lines += ["Limits and meanings:", cut("\n".join(contract.remarks), _REMARKS_ROOM)]
    for example in bound.method_store.record.taught[-_EXAMPLES_SHOWN:]:
        kwargs = {name: unpack(tree) for name, tree in example.kwargs.items()}
        state = {key: unpack(found[0]) for key, found in example.state.items() if found}
        lines.append(
            f"obj.{call_text(bound.method, unpack(example.args), kwargs)} must return "
            f"{preview(unpack(example.returns))}"
            + (f" in the state {preview(state)}" if state else "")
        )
    return ["\n".join(lines)]


def _failures(bound: BoundCall) -> list[str]:
    if not bound.call.failures:
        return []
    *earlier, last = bound.call.failures
    return [
        *(f"An earlier version failed: {cut(str(fault.error), 400)}" for fault in earlier[-2:]),
        f"This version failed:\n{cut(last.code or '', _FAILED_CODE_ROOM)}",
        f"The error: {cut(str(last.error), 1500)}\nWrite it again, keeping what was right.",
    ]


def _opening(bound: BoundCall) -> str:
    """The start of the reply. The model names positional parameters, which helps it use them."""
    name = function_name(bound.method)
    if bound.args:
        return f"def {name}(self,"
    plain = all(key == function_name(key) and key != "self" for key in bound.kwargs)
    return f"def {name}({', '.join(['self', *(bound.kwargs if plain else ['**kwargs'])])}):"


def _join(parts: list[Any]) -> str:
    return "\n\n".join(part for part in parts if part)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@functools.cache
def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
