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

from .. import outlines, replies
from ..previews import brief, call_text, cut, preview, type_name
from ..program import class_name, function_name
from ..validation import jsonable

if TYPE_CHECKING:
    from ..call import Call
    from ..contract import Contract
    from ..core import Core
    from ..task import Task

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


def for_program(task: Task, small: bool) -> Request:
    core = task.core
    request = functools.partial(Request, model=core.model, seconds=core.settings.request_timeout)
    wanted = f"Write the method for: obj.{call_text(task.method, task.args, task.kwargs)}"
    parts = [
        *map(outlines.definition, classes_of(task)),
        core.loans.outline(),
        *_briefings(task.call),
        _outline(task, small),
    ]
    if not small:
        parts += [_recent_calls(core), _access(core), wanted, *_terms(task), *_failures(task)]
        prompt = core.redact(_join(parts))
        return request(system=_read("program.txt").strip(), prompt=prompt, schema=CODE_SCHEMA)
    import tomllib

    guide = tomllib.loads(_read("small.toml"))
    # Shown an error, a small model repeats or hides it. A fresh sample does better.
    return request(
        system=guide["system"],
        examples=tuple((shown["prompt"], shown["reply"]) for shown in guide["examples"]),
        prompt=core.redact(_join([*parts, *_promises(task), wanted])),
        prefill=task.contract.header or _opening(task),
        sample=len(task.call.failures),
        enough=lambda text: replies.function_end(text) is not None,
    )


def for_answer(
    call: Call, question: str, schema: Any, rejected: tuple[str, str] | None, sample: int
) -> Request:
    core = call.core
    purpose = core.settings.purpose
    system = [f"Your role: {core.role}", purpose and f"Your purpose: {purpose}"]
    retry = rejected and f"Your last reply was {rejected[0]}\nThat is not valid: {rejected[1]}"
    return Request(
        model=core.model,
        system=_join(system),
        prompt=core.redact(_join([*_briefings(call), question, retry])),
        schema=schema,
        sample=sample,
        seconds=core.settings.request_timeout,
    )


def for_judge(call: Call, contract: Contract, arguments: dict[str, Any]) -> str:
    assert contract.declared
    state = call.snapshot(call.core)
    # As JSON, so that no text among the inputs can pass for an instruction's heading.
    return _join(
        [
            f"Task: {contract.method}({', '.join(arguments)})",
            contract.declared.doc,
            state and f"What you know, as JSON: {_json(brief(state, call.core.redact))}",
            arguments and f"The input, as JSON: {_json(jsonable(arguments))}",
        ]
    )


def classes_of(task: Task) -> list[Any]:
    """The caller's classes that the program will find defined."""
    state = task.call.snapshot(task.core)
    values = [*task.args, *task.kwargs.values(), *itertools.islice(state.values(), 50)]
    for value in itertools.islice(values, 200):
        if isinstance(value, list | tuple | set | dict):
            values += itertools.islice(value.values() if isinstance(value, dict) else value, 3)
    declared = task.core.declaration.field_types.values()
    return outlines.classes_in([*task.contract.classes, *declared, *map(type, values)])


def _briefings(call: Call) -> list[str]:
    return [memory.briefing(call) for memory in call.core.memories]


def _outline(task: Task, small: bool) -> str:
    """The agent as one growing class."""
    core = task.core
    lines = [f"class {core.declaration.name or class_name(core.role)}:"]
    lines.append(outlines.docstring(core.role))
    if state := _state(task, with_types=not small):
        lines += ["    def __init__(self):", *(f"        {line}" for line in state)]
    for method in () if small else _other_methods(task):
        lines += ["", *(f"    {line}".rstrip() for line in method.rstrip().split("\n"))]
    return "\n".join(lines)


def _state(task: Task, with_types: bool) -> list[str]:
    state, room = task.call.snapshot(task.core), _STATE_ROOM
    lines: list[str] = []
    declared = task.core.declaration.field_types
    for key, value in state.items():
        if room < 0:
            rest = [*state][len(lines) :]
            return [*lines, cut(f"# and {len(rest)} more: {', '.join(rest[:50])}", 500)]
        target = f"self.{key}" if key.isidentifier() else f"context[{preview(key)}]"
        kind = outlines.annotation(declared[key]) if key in declared else type_name(value)
        lines.append(f"{target}{f': {kind}' if with_types else ''} = {preview(value)}")
        room -= len(lines[-1])
    return lines


def _other_methods(task: Task) -> list[str]:
    core, declaration = task.core, task.core.declaration
    methods = {name: outlines.stub(name, member) for name, member in declaration.on_host.items()}
    for name, member in declaration.computed.items():
        shown = ": Any" if hasattr(member, "__get__") else f" = {preview(member)}"
        methods[name] = f"{name}{shown}  # read-only"
    methods |= {name: outlines.stub(name, d.function) for name, d in declaration.methods.items()}
    room = _METHODS_ROOM
    for shelf in core.store.shelves(core.role):
        name = shelf.key.method
        if name != task.method and name not in methods and (kept := shelf.kept()):
            code = kept[-1].program.code
            whole = kept[-1].program.function and len(code) < room
            methods[name] = code if whole else f"def {function_name(name)}(self, ...): ..."
            room -= len(methods[name])
    methods.pop(task.method, None)
    return [*methods.values()][:40]


def _recent_calls(core: Core) -> str:
    lines = [
        cut(f"obj.{call_text(c['method'], c['args'], c['kwargs'])} -> {preview(c['result'])}", 160)
        for c in [*core.recent_calls][-_RECENT_CALLS_SHOWN:]
    ]
    return "\n".join(["Its latest calls:", *lines]) if lines else ""


def _access(core: Core) -> str:
    verbs = {"read": "read", "write": "write", "hosts": "reach", "imports": "import"}
    granted = {verbs[name]: items for name, items in core.grants._asdict().items() if items}
    return "\n".join(
        f"It may {verb}: {cut(', '.join(items), 500)}" for verb, items in granted.items()
    )


def _terms(task: Task) -> list[str]:
    if header := task.contract.header:
        return [f"It is declared so, and must pass any examples:\n{header}", *_promises(task)]
    kinds = [*map(type_name, task.args), *(f"{k}: {type_name(v)}" for k, v in task.kwargs.items())]
    terms = f"Name it `{function_name(task.method)}`."
    terms += f" The arguments' types: {cut(', '.join(kinds), 500)}." if kinds else ""
    if task.core.settings.smart_setters and task.method.startswith("set_"):
        terms += f" It runs when `self.{task.method[4:]}` is assigned: keep related state in step."
    return [terms, *_promises(task)]


def _promises(task: Task) -> list[str]:
    contract, unpack = task.contract, task.core.codec.unpack
    lines = [f"The object's purpose: {contract.purpose}"] if contract.purpose else []
    if contract.deliverable is not None:
        lines.append(f"The result must fit: {contract.deliverable_text}")
    if contract.remarks:
        lines += ["Limits and meanings:", cut("\n".join(contract.remarks), _REMARKS_ROOM)]
    for example in task.shelf.record.taught[-_EXAMPLES_SHOWN:]:
        kwargs = {name: unpack(tree) for name, tree in example.kwargs.items()}
        state = {key: unpack(found[0]) for key, found in example.state.items() if found}
        lines.append(
            f"obj.{call_text(task.method, unpack(example.args), kwargs)} must return "
            f"{preview(unpack(example.returns))}"
            + (f" in the state {preview(state)}" if state else "")
        )
    return ["\n".join(lines)]


def _failures(task: Task) -> list[str]:
    if not task.call.failures:
        return []
    *earlier, last = task.call.failures
    return [
        *(f"An earlier version failed: {cut(str(fault.error), 400)}" for fault in earlier[-2:]),
        f"This version failed:\n{cut(last.code or '', _FAILED_CODE_ROOM)}",
        f"The error: {cut(str(last.error), 1500)}\nWrite it again, keeping what was right.",
    ]


def _opening(task: Task) -> str:
    """The start of the reply. The model names positional parameters, which helps it use them."""
    name = function_name(task.method)
    if task.args:
        return f"def {name}(self,"
    plain = all(key == function_name(key) and key != "self" for key in task.kwargs)
    return f"def {name}({', '.join(['self', *(task.kwargs if plain else ['**kwargs'])])}):"


def _join(parts: list[Any]) -> str:
    return "\n\n".join(part for part in parts if part)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@functools.cache
def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
