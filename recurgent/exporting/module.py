"""Writes a planned export: its imports, the caller's definitions, helpers, and then the class."""

from __future__ import annotations

import ast
import builtins
import datetime
import re
import symtable
import textwrap
from collections import defaultdict
from typing import cast

from ..admin.catalog import Listing
from ..errors import UsageError
from ..notices import notice
from ..programs.program import Program, function_name, undefined_names
from ..runtime.generation import replies
from ..signatures import outlines
from . import asking, definitions, members, records
from .decorators import decorators
from .definitions import Definition
from .helper_source import helpers
from .library_names import with_exported_names
from .methods import ClassBody, indent
from .plan import Plan
from .routes import routes_of

#: Follows the class's name in the module's docstring. It is how an export is recognised.
TITLE = ", exported by Recurgent. A model wrote its methods."
_HELPERS_BEGIN = "# Helpers from Recurgent, which make the class behave as its agent did."
_HELPERS_END = "# The agent's own code."


def source_of(plan: Plan) -> str:
    scope = plan.scope | {"dt": datetime}
    provided = asking.definitions(plan.role, plan.settings, bool(plan.deliverable)) | helpers()
    # The names in the caller's own code are taken before any program's.
    texts = [*plan.members.values(), *plan.fields.values(), *filter(None, plan.state.values())]
    texts += [plan.deliverable or "", *(f"{header}\n    ..." for header in plan.headers.values())]
    used = {name for text in texts for name in definitions.names_in(text)} - plan.members.keys()
    used |= {name for name, text in plan.members.items() if text == f"{name} = {name}"}
    own = definitions.needed(used, scope, [plan.name])
    # A program's own `parse` or `date` must stay inside its method if the function has that name.
    taken = {plan.function: Definition(f"{plan.function} = ...")} if plan.function else {}
    body = _class_body(plan, provided | own | taken)
    imports = {line for line in body.imports if "__future__" not in line}
    parts = [*plan.classes, *body.helpers, _class(plan, body)]

    if plan.function:
        parts[-1] += f"\n\n\n{_function(plan)}"
    if plan.deliverable:
        checker = "_schema_checker(" if plan.deliverable[0] == "{" else '_checker("result", '
        parts.insert(-1, f"_DELIVERABLE = {plan.deliverable}\n_DELIVERED = {checker}_DELIVERABLE)")

    def missing() -> frozenset[str]:
        return undefined_names("\n".join([*imports, *parts]))

    defined = definitions.bound_names(ast.parse("\n".join([*imports, *parts])).body)
    wanted = own.keys() | (missing() - provided.keys())
    found = definitions.needed(wanted, scope, defined)
    ours = _helpers_for([*parts, *(each.text for each in found.values())], provided, found, defined)
    for text, is_import in found.values():
        imports.add(text) if is_import else parts.insert(0, text)
    imports.update(text for text, is_import in ours if is_import)
    written = [text for text, is_import in ours if not is_import]
    parts[:] = [*written, *definitions.in_order(parts)]
    if len(written) > 1:
        parts[0] = f"{_HELPERS_BEGIN}\n\n\n{parts[0]}"
        parts[len(written)] = f"{_HELPERS_END}\n\n\n{parts[len(written)]}"
    code = "\n\n\n".join(parts)
    asking.require_no_tools(code)
    imports.update(line for each in missing() for line in replies.imports_for(each, code))
    code = _with_late_annotations(code, definitions.bound_names(ast.parse("\n".join(imports)).body))
    _require_free(plan.function, "\n".join([*imports, code]))
    title = textwrap.fill(f'"""{plan.function or plan.name}{TITLE}"""', 100)
    return "\n\n".join(filter(None, [title, _merged(imports)])) + f"\n\n\n{code}\n"


def _require_free(function: str, code: str) -> None:
    """Raise if the function's name would hide a builtin or a definition that the export uses."""
    rest = [node for node in ast.parse(code).body if getattr(node, "name", None) != function]
    [module] = tables = [symtable.symtable("\n".join(map(ast.unparse, rest)), "export", "exec")]
    for table in tables:
        tables += table.get_children()
        if function in table.get_identifiers() and (
            table is module or table.lookup(function).is_global()
        ):
            raise UsageError(
                f"`{function}` cannot be exported, because its code needs another `{function}` "
                "too, and an export is one module. Rename the function."
            )


def _helpers_for(
    texts: list[str], provided: dict[str, Definition], own: dict[str, Definition], defined: set[str]
) -> list[Definition]:
    """The helpers that the texts need, and those that these need in turn."""
    found: dict[str, Definition] = {}
    waiting = [(text, False) for text in texts]
    for text, is_helper in waiting:
        for name in sorted(undefined_names(text) & provided.keys() - found.keys()):
            if is_helper and name in own and own[name] != provided[name]:
                definitions.claim({name: own[name]}, name, provided[name])
            if name not in own and name not in defined:
                found[name] = provided[name]
                waiting.append((found[name].text, True))
    return [each for name, each in provided.items() if name in found]


def _class_body(plan: Plan, taken: dict[str, Definition]) -> ClassBody:
    by_method: dict[str, list[tuple[Listing, Program]]] = defaultdict(list)
    for each in plan.listings:
        if not each.stored.only_for:
            program = with_exported_names(each.stored.program, each.method)
            program = records.for_real_classes(program, each.method, plan.scope)
            by_method[function_name(each.method)].append((each, program))
    pinned = {function_name(each.method) for each in plan.listings} - by_method.keys()
    for name in sorted(pinned):
        notice(f"{plan.label}.{name} is left out: its program ignores or quotes an input")
    routes = {name: routes_of(found) for name, found in sorted(by_method.items())}
    awaited = {name: f"_{name}_directly" for name in plan.awaited}
    body = ClassBody(plan.name, {*routes, *plan.headers}, taken, awaited)
    for name in routes:
        body.add(name, routes[name], plan.headers.get(name))
    above = decorators(plan, {name: [r.program for r in each] for name, each in routes.items()})
    for name, header in plan.headers.items():
        if name not in routes:
            body.methods[name] = f"{header}\n    raise NotImplementedError"
            above[name] = ["_judged"] if name in plan.judges else []
            if name not in plan.judges | pinned:
                notice(f"{plan.label}.{name} has no program yet; call it once, then export again")
    is_recorded = any("_recorded" in each for each in above.values())
    for name, texts in above.items():
        texts[:0] = ["_awaitable"] * (name in awaited) + ["_recorded"] * (
            is_recorded and name in plan.judges
        )
        body.methods[name] = "".join(f"@{text}\n" for text in texts) + body.methods[name]
    written = "\n".join(body.methods.values())
    for name, direct in awaited.items():
        if f"self.{direct}" in written:
            body.methods[name] += f"\n\n{direct} = {name}.__wrapped__"
    return body


def _class(plan: Plan, body: ClassBody) -> str:
    methods = body.methods | plan.members
    written = "\n".join([*methods.values(), *body.helpers])
    inherited = {name for name in members.INHERITED if name[0] != "_" and f".{name}" in written}
    # The helpers tell an object with a state from a plain value by its `runtime_context`.
    inherited |= {"runtime_context"} if re.search("@_atomic|@_spares", written) else set()
    inherited |= {"remember", "__setattr__"} if plan.fields else set()
    for name in members.INHERITED:
        if name in inherited and name not in methods:
            methods[name] = members.inherited(name, bool(plan.fields))
    is_recorded = "@_recorded" in written
    top = [outlines.docstring(plan.role, "")]
    top += ['__slots__ = ("__dict__", "__weakref__", "_calls")'] * is_recorded
    top += filter(None, ["\n".join(f"{name}: {kind}" for name, kind in plan.fields.items())])
    top.append(_initialiser(plan, written, is_recorded))
    return f"class {plan.name}:\n" + "\n\n".join(map(indent, [*top, *methods.values()]))


def _function(plan: Plan) -> str:
    """The plain function. Each call has a new object, so that no state outlasts it."""
    name, header = plan.function, plan.headers[plan.function]
    spec = cast(ast.FunctionDef, ast.parse(f"{header}\n    ...").body[0]).args
    given = [each.arg for each in [*spec.posonlyargs, *spec.args][1:]]
    given += [f"*{spec.vararg.arg}"] if spec.vararg else []
    given += [f"{each.arg}={each.arg}" for each in spec.kwonlyargs]
    given += [f"**{spec.kwarg.arg}"] if spec.kwarg else []
    start, wait = ("async ", "await ") if name in plan.awaited else ("", "")
    header = re.sub(r"\(self(?:, )?", "(", header, count=1)
    return f"{start}{header}\n    return {wait}{plan.name}().{name}({', '.join(given)})"


def _initialiser(plan: Plan, methods: str, is_recorded: bool) -> str:
    """If the methods use a value that is not written out, the constructor requires it."""
    absent = [key for key, text in plan.state.items() if text is None]
    required = [key for key in absent if key == function_name(key) and key in methods]
    has_init = plan.init_keywords is not None
    start = ["self", "/", "*args"] if has_init else ["self", *["*"] * bool(required)]
    required = [key for key in required if key not in (plan.init_keywords or ())]
    lines = [f"def __init__({', '.join([*start, *required, '**state'])}):"]
    lines += ["self._calls = []"] * is_recorded
    for key, text in plan.state.items():
        if key in required:
            lines.append(f"self.{key} = {key}")
        elif text is None:
            lines.append(f"# {key!r} cannot be written out: pass it as a keyword.")
        else:
            # A default is not checked against its annotation.
            is_plain = key == function_name(key) and not plan.fields
            lines.append(f"self.{key} = {text}" if is_plain else f"vars(self)[{key!r}] = {text}")
    if plan.init_keywords:
        lines.append(
            f"own = {{key: state.pop(key) for key in {plan.init_keywords} if key in state}}"
        )
    if has_init:
        lines.append(f"self.{members.INITIALISER}(*args{', **own' * bool(plan.init_keywords)})")
    lines.append("_assign_checked(self, state)" if plan.fields else "vars(self).update(state)")
    return "\n    ".join(lines)


def _with_late_annotations(code: str, imported: set[str]) -> str:
    """Quote each annotation with a name that is not defined yet, or that a member hides.

    `from __future__ import annotations` would stop pydantic's models from loading by `runpy`.
    """
    known, late = {*dir(builtins), *imported}, []
    for statement in ast.parse(code).body:
        inner = statement.body if isinstance(statement, ast.ClassDef) else []
        hiding = [n for n in inner if isinstance(n, ast.FunctionDef) or getattr(n, "value", None)]
        hidden = {getattr(getattr(n, "target", n), "id", getattr(n, "name", "")) for n in hiding}
        own = definitions.bound_names(inner)
        for annotation in definitions.annotations_in(statement):
            names = {node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)}
            if names & hidden or undefined_names(ast.unparse(annotation)) - known - own:
                late.append(annotation)
        known |= definitions.bound_names([statement])
    lines = code.encode().split(b"\n")
    for node in sorted(late, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or 0) - 1
        start, end = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [start + repr(ast.unparse(node)).encode() + end]
    return b"\n".join(lines).decode()


def _merged(imports: set[str]) -> str:
    """The import statements, sorted and merged into one line for each module."""
    names: dict[str, set[str]] = defaultdict(set)
    for line in imports:
        head, _, tail = line.partition(" import ")
        names[head].update(filter(None, tail.split(", ")))
    lines = [
        f"{head} import {', '.join(sorted(tail))}" if tail else head for head, tail in names.items()
    ]
    return "\n".join(sorted(lines, key=lambda line: (line[0] == "f", line)))
