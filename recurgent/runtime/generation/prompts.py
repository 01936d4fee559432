"""What a model is told when it writes a program. Values appear only as `DataView` has them."""

from __future__ import annotations

import functools
import itertools
import re
from pathlib import Path
from typing import Any

from recurgent_providers import Request
from recurgent_providers.base import CODE_SCHEMA

from ...errors import ContractViolationError, InvalidCodeError
from ...programs.program import class_name, function_name
from ...sandbox.shared.wire import Tree, WireError
from ...signatures import outlines, validators
from ...signatures.previews import cut, preview, type_name
from ..attempts import STREAM_ADVICE, Attempt
from ..bound_call import BoundCall
from ..effects.record import listed
from ..fit import Misfit, Reason, purposes
from ..internals import AgentInternals
from ..llm import models
from ..llm.prompts import briefings, join
from ..values import libraries
from . import evidence, examples, replies, specialists
from .samples import DataView

#: The call follows this heading, which is how `recurgent.testing` knows the method.
PROGRAM_HEADING = "Write the method for: obj."

_STATE_ROOM = 1500
_METHODS_ROOM = 1500
_REMARKS_ROOM = 3000
_CODE_ROOM = 6000
# A model can keep or amend only a program that it sees whole.
_STORED_CODE_ROOM = 40_000
_EXAMPLES_SHOWN = 8
_METHODS_SHOWN = 40
_NEW_KEYS_SHOWN = 10
_RECENT_CALLS_SHOWN = 3

_AFTER_NEW_CALL = (
    "If it is right for this call too, reply with it unchanged. Otherwise amend it, and where you "
    "can, keep it right for the calls that it has served."
)
_AFTER_NEW_DECLARATION = (
    "If it is right for the declaration as it is now, reply with it unchanged. Otherwise change "
    "only what the new declaration requires: the rest may be a person's fix."
)
_AFTER_NEW_SHAPES = (
    "If it is right for every item shown, reply with it unchanged. Otherwise amend it, and keep it "
    "right for the others. For an item that has no right answer, raise Refused."
)
_AFTER = {Reason.DECLARATION: _AFTER_NEW_DECLARATION, Reason.SHAPES: _AFTER_NEW_SHAPES}
# Ollama samples at 1 unless it is told otherwise. Later tries need that variety.
_FIRST_DRAFT_TEMPERATURE = 0.2
_ONE_OF_SEVERAL = (
    "This is version {} of several that will be compared. Work it out in a way of your own."
)
_AFTER_FAILURE = (
    "If the code is at fault, write it again, and change only what was wrong. If the input is at "
    "fault, as when its own figures disagree, never adjust, drop or invent a value to "
    "get it through"
)
_AFTER_EFFECTS = (
    "Make these same calls first, in this order and with the same arguments. They will give the "
    "same results, and will not take effect again."
)
_PURPOSE_QUOTES = (
    "That purpose quotes {}. The function will also serve purposes that differ only there, so take "
    "that from the arguments, and write none of it into the code."
)
# A check that has caught one bad input will catch the next, but a crash needs a check of its own.
_IF_CHECKED = ': reply with just `raise Refused("what is wrong with the input")`.'
_IF_CRASHED = ": keep the code, and add a check that raises Refused for such input."


def for_program(
    bound: BoundCall,
    existing: Misfit | None,
    earlier: Attempt | None,
    sample: int,
    is_numbered: bool = False,
) -> Request:
    """`earlier` is what an earlier call could not repair.

    `is_numbered` is for one of several programs that must not be copies of each other.
    """
    internals, small = bound.internals, models.is_small(bound.internals)
    request = functools.partial(
        Request, model=internals.model, seconds=internals.settings.request_timeout
    )
    view, bound.call.shown_code = DataView(bound), ()
    wanted = PROGRAM_HEADING + view.call(bound.args, bound.kwargs)
    number = _ONE_OF_SEVERAL.format(sample) * is_numbered
    parts = [
        *map(outlines.definition, classes_of(bound)),
        internals.host_tools.outline(),
        *briefings(bound.call),
        _outline(bound, view, small),
        view.of_call(),
    ]
    if not small:
        parts += [
            _recent_calls(internals),
            _access(bound),
            _as_code(bound, specialists.outline(bound)),
            wanted,
            *_terms(bound, view),
            _validators(bound),
            _existing(bound, view, existing),
            *_earlier_failure(bound, earlier),
            *_failures(bound),
            _effects(bound),
            number,
        ]
        system = _system(internals.settings.asks, bool(internals.host_tools))
        temperature = None if sample else _FIRST_DRAFT_TEMPERATURE
        return request(
            system=system,
            prompt=join(parts),
            schema=CODE_SCHEMA,
            sample=sample,
            temperature=temperature,
        )
    import tomllib

    guide = tomllib.loads(_read("small.toml"))
    failures = [*bound.call.failures, *filter(None, [earlier])]
    lacked_memory = any(STREAM_ADVICE in str(failed.error) for failed in failures)
    with_replies = [it for it in failures if it.evidence and it.evidence.replies]
    seen = [evidence.text(bound, failed) for failed in (with_replies or failures)[:1]]
    worked = guide["examples"] + guide["with_tools"] * bool(internals.host_tools)
    # Shown an error, a small model repeats or hides it. A fresh sample does better.
    return request(
        system=guide["system"],
        examples=tuple((shown["prompt"], shown["reply"]) for shown in worked),
        prompt=join(
            [*parts, *_promises(bound, view), STREAM_ADVICE * lacked_memory, *seen, number, wanted]
        ),
        prefill=bound.contract.header or _opening(bound),
        sample=sample,
        enough=lambda text: replies.function_end(text) is not None,
    )


def classes_of(bound: BoundCall) -> list[Any]:
    """The caller's classes that the program will find defined."""
    state = bound.call.transaction.snapshot(bound.internals)
    values = [*bound.args, *bound.kwargs.values(), *itertools.islice(state.values(), 50)]
    for value in itertools.islice(values, 200):
        if isinstance(value, list | tuple | set | dict):
            values += itertools.islice(value.values() if isinstance(value, dict) else value, 3)
    declared = [
        *bound.internals.declaration.field_types.values(),
        *bound.internals.host_tools.classes,
    ]
    return outlines.classes_in([*bound.contract.classes, *declared, *map(type, values)])


def _outline(bound: BoundCall, view: DataView, small: bool) -> str:
    """The agent as the source of a class, with its state and the methods that it has so far."""
    internals = bound.internals
    lines = [f"class {internals.declaration.name or class_name(internals.masked_role)}:"]
    lines.append(outlines.docstring(internals.masked_role))
    if internals.declaration.function:
        lines = ["class Functions:", outlines.docstring("Plain functions, which keep no state.")]
    if state := _state(bound, view, with_types=not small):
        lines += ["    # Its state as it is now:"] * (not small)
        lines += ["    def __init__(self):", *(f"        {line}" for line in state)]
    for method in () if small else _other_methods(bound, view):
        lines += ["", method]
    return "\n".join(lines)


def _state(bound: BoundCall, view: DataView, with_types: bool) -> list[str]:
    state, room = bound.call.transaction.snapshot(bound.internals), _STATE_ROOM
    lines: list[str] = []
    declared = bound.internals.declaration.field_types
    for key, value in state.items():
        if room < 0:
            rest = [*state][len(lines) :]
            return [*lines, cut(f"# and {len(rest)} more: {', '.join(rest[:50])}", 500)]
        target = f"self.{key}" if key.isidentifier() else f"context[{preview(key)}]"
        kind = outlines.annotation(declared[key]) if key in declared else type_name(value)
        lines.append(f"{target}{f': {kind}' if with_types else ''} = {view.value(value, key)}")
        room -= len(lines[-1])
    return lines


def _other_methods(bound: BoundCall, view: DataView) -> list[str]:
    internals, declaration = bound.internals, bound.internals.declaration
    methods = {name: outlines.stub(name, member) for name, member in declaration.on_host.items()}
    for name, member in declaration.computed.items():
        shown = ": Any" if hasattr(member, "__get__") else f" = {view.value(member, name)}"
        methods[name] = f"{name}{shown}  # read-only"
    methods |= {name: outlines.stub(name, d.function) for name, d in declaration.methods.items()}
    methods = {name: _indented(text) for name, text in methods.items()}
    room = _METHODS_ROOM
    for method_store in internals.method_stores(inherited=False, limit=_METHODS_SHOWN + 1):
        name = method_store.key.method
        if (
            name != bound.method
            and name not in methods
            and (stored := method_store.recent_programs())
        ):
            code = stored[-1].program.code
            # A program for a single value may quote the data of that other call.
            whole = stored[-1].program.function and len(code) < room and not stored[-1].only_for
            code = code if whole else f"def {function_name(name)}(self, ...): ..."
            methods[name] = _as_code(bound, _indented(code), _METHODS_ROOM * 2)
            room -= len(methods[name])
    methods.pop(bound.method, None)
    return [*methods.values()][:_METHODS_SHOWN]


def _recent_calls(internals: AgentInternals) -> str:
    """Only their types are shown, since the values of one call are no business of another."""

    def shape(tree: Tree) -> str:
        try:
            return type_name(internals.codec.unpack_outside_call(tree))
        except WireError:
            return "Any"

    lines = []
    for method, args, kwargs, result in internals.recent_calls.latest(_RECENT_CALLS_SHOWN):
        shapes = [*map(shape, args), *(f"{name}={shape(tree)}" for name, tree in kwargs.items())]
        lines.append(cut(f"obj.{method}({', '.join(shapes)}) -> {shape(result)}", 160))
    return "\n".join(["Its latest calls:", *dict.fromkeys(lines)]) if lines else ""


def _access(bound: BoundCall) -> str:
    grants = bound.internals.grants
    imports = dict.fromkeys([*grants.imports, *sorted(libraries.passed(bound))])
    grants = grants._replace(imports=(*imports,))
    verbs = {"read": "read", "write": "write", "hosts": "reach", "imports": "import"}
    granted = {verbs[name]: items for name, items in grants._asdict().items() if items}
    return "\n".join(
        f"It may {verb}: {cut(', '.join(items), 500)}" for verb, items in granted.items()
    )


def _terms(bound: BoundCall, view: DataView) -> list[str]:
    if header := bound.contract.header:
        return [
            f"It is declared so, and must pass any examples:\n{header}",
            *_promises(bound, view),
        ]
    kinds = [
        *map(type_name, bound.args),
        *(f"{k}: {type_name(v)}" for k, v in bound.kwargs.items()),
    ]
    terms = f"Name it `{function_name(bound.method)}`."
    terms += f" The arguments' types: {cut(', '.join(kinds), 500)}." if kinds else ""
    if bound.internals.settings.smart_setters and bound.method.startswith("set_"):
        terms += f" It runs when `self.{bound.method[4:]}` is assigned: keep related state in step."
    return [terms, *_promises(bound, view)]


def _promises(bound: BoundCall, view: DataView) -> list[str]:
    contract, unpack = bound.contract, bound.internals.codec.unpack_outside_call
    lines = [f"The object's purpose: {contract.purpose}"] if contract.purpose else []
    if slots := purposes.quoted(bound):
        names = " and ".join(bound.name(int(it) if it.isdigit() else it) for it in slots)
        lines.append(_PURPOSE_QUOTES.format(names))
    if contract.deliverable is not None:
        lines.append(f"The result must fit: {contract.deliverable_text}")
    declaration = bound.internals.declaration
    of_state = [line for name in declaration.fields for line in declaration.remarks(name)]
    if remarks := dict.fromkeys([*contract.remarks, *of_state]):
        lines += ["Limits and meanings:", cut("\n".join(remarks), _REMARKS_ROOM)]
    taught, _ = examples.taught(bound.internals, bound.method_store)
    for example in (each.whole() for each in taught[-_EXAMPLES_SHOWN:]):
        kwargs = {name: unpack(tree) for name, tree in example.kwargs.items()}
        state = {key: unpack(found[0]) for key, found in example.state.items() if found}
        lines.append(
            f"obj.{view.call(unpack(example.args), kwargs, is_whole=True)} must return "
            f"{view.whole(unpack(example.returns))}"
            + (f" in the state {view.whole(state)}" if state else "")
        )
    return ["\n".join(lines)]


def _validators(bound: BoundCall) -> str:
    contract = bound.contract
    specs = (
        [each.spec for each in contract.declared.expectations.values()] if contract.declared else []
    )
    sources = "\n\n".join(validators.sources([*specs, contract.deliverable, *classes_of(bound)]))
    if not sources:
        return ""
    code = _as_code(bound, sources)
    return f"The caller checks values with this code, which you cannot change:\n{code}"


def _existing(bound: BoundCall, view: DataView, existing: Misfit | None) -> str:
    if existing is None:
        return ""
    peek = functools.partial(bound.call.transaction.peek, bound.internals)
    new = [
        f"self.{key} is new: {view.value(peek(key), key)}"
        for key in existing.keys[:_NEW_KEYS_SHOWN]
    ]
    return "\n".join(
        [
            f"This version exists, but it {cut(existing.why, _REMARKS_ROOM)}",
            *new,
            "Its code:",
            _as_code(bound, existing.stored.program.code, _STORED_CODE_ROOM),
            _AFTER.get(existing.reason, _AFTER_NEW_CALL),
        ]
    )


def _earlier_failure(bound: BoundCall, earlier: Attempt | None) -> list[str]:
    if not earlier or any(failed.code == earlier.code for failed in bound.call.failures):
        return []
    return [
        f"In an earlier call, this version failed:\n{_as_code(bound, earlier.code or '')}",
        evidence.text(bound, earlier),
        f"Its error was: {cut(_error(bound, earlier), 1500)}",
    ]


def _effects(bound: BoundCall) -> str:
    """What the call and its examples have done already, which a repair must not do otherwise."""
    call, lines = bound.call, []
    of_examples = (call.outermost.records_of_examples or {}).items()
    records = [record for (store, _), record in of_examples if store is bound.method_store]
    for whose, done in [
        ("This call has", call.record.effects if call.record else []),
        ("Its examples have", [step for record in records for step in record.effects]),
    ]:
        if done:
            shown = listed(done, with_values=bool(bound.internals.settings.samples))
            lines.append(f"{whose} already done this, which cannot be undone: {shown}")
    return "\n".join([*lines, _AFTER_EFFECTS]) if lines else ""


def _failures(bound: BoundCall) -> list[str]:
    if not bound.call.failures:
        return []
    *earlier, last = bound.call.failures
    advice = _IF_CHECKED if isinstance(last.error, ContractViolationError) else _IF_CRASHED
    return [
        *(
            f"An earlier version failed: {cut(_error(bound, failed), 400)}"
            for failed in earlier[-2:]
        ),
        f"This version failed:\n{_as_code(bound, last.code or '', _STORED_CODE_ROOM)}",
        evidence.text(bound, last),
        f"The error: {cut(_error(bound, last), 1500)}\n{_AFTER_FAILURE}{advice}",
    ]


def _error(bound: BoundCall, failed: Attempt) -> str:
    """A message can quote any value, unless it is about the code alone."""
    error = failed.error
    assert error
    if bound.internals.settings.samples or isinstance(error, InvalidCodeError):
        return str(error)
    advice = f" {STREAM_ADVICE}" * (STREAM_ADVICE in str(error))
    return f"{error.headline or f'It ended in an error of the type {error.error_type}'}.{advice}"


def _indented(code: str) -> str:
    return "\n".join(f"    {line}".rstrip() for line in code.rstrip().split("\n"))


def _as_code(bound: BoundCall, code: str, room: int = _CODE_ROOM) -> str:
    """A program for the prompt. The masker is told that it is one, and so leaves names alone."""
    bound.call.shown_code += (shown := cut(bound.internals.redact.code(code), room),)
    return shown


def _opening(bound: BoundCall) -> str:
    """The start of the reply. The model names positional parameters, which helps it use them."""
    name = function_name(bound.method)
    if bound.args:
        return f"def {name}(self,"
    plain = all(key == function_name(key) and key != "self" for key in bound.kwargs)
    return f"def {name}({', '.join(['self', *(bound.kwargs if plain else ['**kwargs'])])}):"


def _system(may_ask: bool, has_tools: bool) -> str:
    text = _read("program.txt").strip()
    text = text if has_tools else re.sub(r" With `tools=True`.*", "", text)
    return text if may_ask else re.sub(r"\n- `ask\(.*|asks or ", "", text)


@functools.cache
def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
