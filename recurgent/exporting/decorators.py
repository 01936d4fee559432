"""Decides which decorators of `helpers/` make each exported method behave as the agent's did."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from ..programs.program import PROVIDED, Program, function_name
from ..sandbox.shared import record_types
from ..signatures.contract import Contract
from .effects import Effects
from .plan import Plan

#: Types and kinds of value that cannot be changed in place, nor hold one that can.
_IMMUTABLE = frozenset(
    {"str", "int", "float", "number", "bool", "bytes", "decimal", "fraction", "uuid", "path"}
    | {"date", "dt", "datetime", "time", "timedelta", "literal"}
)
_LIBRARY_ERRORS = {"RecurgentError", "UsageError", "ExecutionError", "ContractViolationError"}
_LAZY_TYPES = {"Iterable", "Iterator", "Generator"}


class _Method:
    """What is known of one exported method."""

    def __init__(self, name: str, programs: list[Program], plan: Plan) -> None:
        self.effects = [*map(Effects, programs)]
        self.words = {word for each in self.effects for word in each.words}
        header = plan.headers.get(name, "def _(self, *args):")
        function: Any = ast.parse(f"{header}\n    ...").body[0]
        spec, self.returns = function.args, function.returns
        parameters = [node for node in ast.walk(spec) if isinstance(node, ast.arg)]
        self.given = {name for each in parameters for name in _type_names(each.annotation)}
        self.defaults = [*filter(None, [*spec.defaults, *spec.kw_defaults])]
        self.is_annotated = bool(self.returns or any(p.annotation for p in parameters))
        self.takes_objects = not _are_immutable(self.given | {*_untyped_kinds(name, plan)})
        uses_state = any(each.uses_state for each in self.effects)
        changes = any(each.changes for each in self.effects)
        self.changes = changes and (uses_state or self.takes_objects)
        self.changes_arguments = self.takes_objects and any(
            each.changes_arguments for each in self.effects
        )
        documented: Any = SimpleNamespace(doc=ast.get_docstring(function) or "")
        self.refusals = {*Contract(name, documented).deliberate_exceptions}
        classes = (n for p in programs for n in ast.walk(p.tree) if isinstance(n, ast.ClassDef))
        self.refusals |= {"Refused"} & {node.name for node in classes}
        self.is_one_step = not self.returns and all(e.is_one_step for e in self.effects)


def decorators(plan: Plan, programs: dict[str, list[Program]]) -> dict[str, list[str]]:
    """The decorators of each method that has a program, the outermost first."""
    methods = {name: _Method(name, each, plan) for name, each in programs.items()}
    everything = {word for method in methods.values() for word in method.words}
    _follow_calls(methods, plan, delegates="_delegate" in everything)
    is_recorded = "recent_calls" in everything
    changing = [method for method in methods.values() if method.changes]
    # One method's rollback must not undo another thread's call, so all take the lock or none.
    is_plain = not plan.fields and all(method.is_one_step for method in changing)
    has_checked_records = any(map(_runs_checks, plan.scope.values()))
    own_words = {word for text in plan.members.values() for word in re.findall(r"\w+", text)}
    catches_errors = _LIBRARY_ERRORS & (everything | own_words)
    found = {}
    for name, method in methods.items():
        sees_unchecked = plan.fields and any(name in each.words for each in changing)
        reads = any(each.uses_state for each in method.effects)
        is_atomic = is_recorded or plan.deliverable or sees_unchecked
        is_atomic = is_atomic or (method.changes and not is_plain)
        assigned = sorted({name for each in method.effects for name in each.assigned})
        calls_from_threads = reads and any(each.starts_threads for each in method.effects)
        wanted = {
            "_raises_library_errors": catches_errors,
            "_recorded": is_recorded,
            "_atomic": is_atomic,
            "_delivers(_DELIVERED)": plan.deliverable,
            f"_refuses({_listed(sorted(method.refusals))})": method.refusals,
            _check(method): _needs_check(method),
            "_checks_state": plan.fields and (method.changes or sees_unchecked),
            "_spares_arguments": method.changes_arguments,
            f"_checks_records({_listed(assigned)})": has_checked_records
            and (assigned or (method.changes and _holds_objects(method, plan))),
            "_eager": method.given & _LAZY_TYPES or any(e.is_lazy for e in method.effects),
            "_shares_lock": is_atomic and calls_from_threads,
            "_own_precision": method.words & {"getcontext", "setcontext"},
            "_own_seed": {"seed", "random"} <= method.words,
        }
        found[name] = [text for text, is_wanted in wanted.items() if is_wanted]
    return found


def _follow_calls(methods: dict[str, _Method], plan: Plan, delegates: bool) -> None:
    """A method changes whatever the code that it calls changes, and may fail afterwards."""
    unknown = plan.members.keys() - plan.constants
    tools = {name for name, value in plan.scope.items() if inspect.isfunction(value)} - PROVIDED
    holds_agents = delegates or None in plan.state.values()
    for _ in methods:
        for name, method in methods.items():
            given = {each for effects in method.effects for each in effects.names_given()}
            calls_unknown = bool(method.words & unknown or given & tools)
            calls_unknown |= holds_agents and any(each.uses_state for each in method.effects)
            called = [methods[each] for each in method.words & methods.keys() if each != name]
            if calls_unknown or any(each.changes for each in called):
                method.changes, method.is_one_step = True, False
            if calls_unknown or any(each.changes_arguments for each in called):
                method.changes_arguments = method.takes_objects
            if name in method.words or method.changes_arguments:
                method.is_one_step = False


def _needs_check(method: _Method) -> bool:
    """Besides annotations, a default needs it if it may be changed or was not exported."""
    is_plain = (isinstance(each, ast.Constant) and each.value != ... for each in method.defaults)
    return method.is_annotated or not all(is_plain)


def _check(method: _Method) -> str:
    names = method.given | {*_type_names(method.returns)}
    return "_checked" if _are_immutable(names) else "_checked_objects"


def _holds_objects(method: _Method, plan: Plan) -> bool:
    trees = (ast.parse(text, mode="eval").body for text in plan.fields.values())
    names = {name for tree in trees for name in _type_names(tree)}
    return method.takes_objects or not (plan.fields and _are_immutable(names))


def _runs_checks(kind: Any) -> bool:
    is_record = record_types.is_record(kind)
    return is_record and (record_types.is_model(kind) or hasattr(kind, "__post_init__"))


def _are_immutable(names: set[str]) -> bool:
    return all(name.lower() in _IMMUTABLE for name in names)


def _untyped_kinds(method: str, plan: Plan) -> Iterator[str]:
    """The kinds of the arguments that have no annotation. "object" stands for any."""
    for listing in (each for each in plan.listings if function_name(each.method) == method):
        confirmed = listing.stored.entry.current.confirmed
        for place, kinds in confirmed.kinds.items() if confirmed else [("", ["object"])]:
            yield from () if place.startswith("self.") else kinds


def _type_names(annotation: Any) -> Iterator[str]:
    match annotation:
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([inner, *_])):
            yield from _type_names(inner)
        case ast.Subscript(ast.Name("Literal")) | None:
            pass
        case ast.Name(name):
            yield name
        case _:
            for node in ast.iter_child_nodes(annotation):
                yield from _type_names(node)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
