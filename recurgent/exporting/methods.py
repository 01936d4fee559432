"""Programs as the methods of one class, keeping their text wherever it needs no change."""

from __future__ import annotations

import ast
import copy
import re
from typing import Any

from ..programs.policy import takes_self
from ..programs.program import Function, Program, undefined_names, varies
from ..sandbox.shared import top_level
from .definitions import Definition, bound_names
from .routes import Route, router

#: Calls whose result may be made once, when the module loads.
_MAKE_CONSTANTS = {"getLogger", "compile", "namedtuple", "TypeVar", "NewType", "frozenset"}


class ClassBody:
    """Collects an exported class's methods, with the imports and helpers that they need."""

    def __init__(
        self, name: str, public: set[str], taken: dict[str, Definition], awaited: dict[str, str]
    ) -> None:
        """`awaited` has, for each `async` method, the name by which programs call it."""
        self.name, self.public, self._awaited = name, public, awaited
        self.imports: list[str] = []
        self.helpers: list[str] = []
        self.methods: dict[str, str] = {}
        # A program's own `Counter` must stay inside its method if the class has that name.
        self._meanings = {name: "the exported class"}
        # The same goes for a name that the caller's own code, or a helper, uses.
        for each, definition in taken.items():
            if not isinstance(node := ast.parse(definition.text).body[0], ast.ClassDef):
                self._meanings.setdefault(each, _meaning(node, each))

    def add(self, name: str, routes: list[Route], header: str | None) -> None:
        programs = [*{route.program.id: route.program for route in routes}.values()]
        declared = ast.parse(f"{header}\n    ...").body[0] if header else None
        is_direct = len(programs) == 1 and _call_form(programs[0]) == "{}"
        if is_direct and (declared is None or _same_parameters(declared, programs[0])):
            self._add_program(name, programs[0], header)
            return
        targets = {program.id: f"_{name}_{n}" for n, program in enumerate(programs, 1)}
        calls = {p.id: _call_form(p).format(f"self.{targets[p.id]}({{}})") for p in programs}
        self.methods[name] = router(name, header, routes, calls)
        for program in programs:
            self._add_program(targets[program.id], program, None)

    def _add_program(self, name: str, program: Program, header: str | None) -> None:
        entry = program.function
        if entry is None:
            method = _script_as_method(name, program)
            self.methods[name] = ast.unparse(_Rewriter(program, {}, self._awaited).visit(method))
            return
        siblings = [
            node
            for node in program.tree.body
            if isinstance(node, Function) and takes_self(node) and node is not entry
        ]
        names = {node.name: self._free_name(node.name, name) for node in siblings}
        names[entry.name] = name
        rest = [node for node in program.tree.body if node is not entry and node not in siblings]
        nested = self._hoist(program, [node for node in rest if not _is_main_guard(node)])
        rewriter = _Rewriter(program, names, self._awaited)
        for function in (entry, *siblings):
            changed = copy.deepcopy(function)
            changed.name = names[function.name]
            if not takes_self(function):
                (changed.args.posonlyargs or changed.args.args).insert(0, ast.arg("self"))
            start = int(ast.get_docstring(changed) is not None)
            changed.body[start:start] = copy.deepcopy(nested)
            changed = ast.fix_missing_locations(rewriter.visit(changed))
            untouched = ast.dump(changed) == ast.dump(function)
            text = _text(program, function) if untouched else ast.unparse(changed)
            self.methods[changed.name] = (
                _under(header, text) if header and function is entry else text
            )

    def _free_name(self, name: str, owner: str) -> str:
        taken = name in self.public or name in self.methods
        return f"_{owner.strip('_')}_{name.strip('_')}" if taken else name

    def _hoist(self, program: Program, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Move what stands beside a method to the module, and give back what must stay inside."""
        statements = [node for node in statements if not _is_docstring(node)]
        local, meanings = top_level.variables(program.tree), self._meanings.copy()
        for node in statements:
            for name in bound_names([node]):
                if meanings.setdefault(name, _meaning(node, name)) != _meaning(node, name):
                    local.add(name)
        inside = [node for node in statements if not _is_self_contained(node)]
        while more := [
            node
            for node in statements
            if node not in inside and (local | bound_names(inside)) & _names_in(node)
        ]:
            inside += more
        for node in (node for node in statements if node not in inside):
            self._meanings |= {name: _meaning(node, name) for name in bound_names([node])}
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.imports.append(ast.unparse(node))
            elif ast.unparse(node) not in self._hoisted():
                self.helpers.append(_text(program, node))
        return [node for node in statements if node in inside]

    def _hoisted(self) -> set[str]:
        return {ast.unparse(ast.parse(text)) for text in self.helpers}


class _Rewriter(ast.NodeTransformer):
    """Replaces what the sandbox provides with plain Python."""

    def __init__(self, program: Program, methods: dict[str, str], awaited: dict[str, str]) -> None:
        entry, self._methods = program.function, methods
        self._renamed = {name: awaited.get(new, new) for name, new in methods.items()}
        self._renamed = awaited | self._renamed
        self._unbound = entry.name if entry and not takes_self(entry) else None
        self._uses_context = "context" in undefined_names(program.code)
        self._depth = 0

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    def visit_Global(self, node: ast.Global) -> Any:
        return ast.Nonlocal(node.names) if self._depth > 1 else ast.Pass()

    def visit_Return(self, node: ast.Return) -> Any:
        self.generic_visit(node)
        if node.value and ast.unparse(node.value) == "vars(self)":
            node.value = _expression("dict(vars(self))")  # Later calls must not change a result.
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id == self._unbound:
            return _expression(f"self.{self._renamed[node.id]}")
        return _expression("vars(self)") if node.id == "context" and self._uses_context else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if not (isinstance(node.value, ast.Name) and node.value.id == "self"):
            return self.generic_visit(node)
        if node.attr == "runtime_context":
            return _expression("vars(self)")
        return ast.Attribute(node.value, self._renamed.get(node.attr, node.attr), node.ctx)

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("recent_calls")):
                return _expression("_copied(self._calls)")
            case ast.Call(ast.Name(name), [ast.Name("self"), *rest]) if name in self._methods:
                node = ast.Call(_expression(f"self.{name}"), rest, node.keywords)
        return self.generic_visit(node)


def indent(code: str) -> str:
    """Indent code by one level, except the lines inside strings that are not docstrings."""
    tree = ast.parse(code)
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    inside = {
        line
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant | ast.JoinedStr) and id(node) not in docstrings
        for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }
    lines = enumerate(code.split("\n"), 1)
    return "\n".join(
        line if n in inside or not line.strip() else f"    {line}" for n, line in lines
    )


def _text(program: Program, node: ast.stmt) -> str:
    first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])
    shares_line = any(
        other is not node
        and first <= (other.end_lineno or 0)
        and other.lineno <= (node.end_lineno or 0)
        for other in program.tree.body
    )
    lines = program.code.split("\n")
    above = max((n.end_lineno or 0 for n in program.tree.body if n.lineno < first), default=0)
    while first - 1 > above and lines[first - 2].startswith("#"):
        first -= 1
    return ast.unparse(node) if shares_line else "\n".join(lines[first - 1 : node.end_lineno])


def _under(header: str, text: str) -> str:
    """The body of the function in `text`, under the declared signature and docstring."""
    function: Any = ast.parse(text).body[0]
    statements = function.body[_is_docstring(function.body[0]) :] or function.body
    lines, start = text.split("\n"), statements[0].lineno - 1
    if statements[0].col_offset != 4 or getattr(statements[0], "decorator_list", None):
        return f"{header}\n" + indent("\n".join(map(ast.unparse, statements)))
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return "\n".join([header, *lines[start:]])


def _script_as_method(name: str, program: Program) -> Any:
    frame = f"def {name}(self, /, *args, **kwargs):\n result = None\n return result"
    method: Any = ast.parse(frame).body[0]
    method.body[1:1] = copy.deepcopy(program.tree.body)
    return method


def _call_form(program: Program) -> str:
    """Wrap a call of the program, to finish a coroutine or generator as the sandbox does."""
    function = program.function
    if isinstance(function, ast.AsyncFunctionDef):
        return "_finished({})"
    return "list({})" if function and _yields(function) else "{}"


def _yields(node: ast.AST) -> bool:
    inner = [each for each in ast.iter_child_nodes(node) if not isinstance(each, Function)]
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, inner))


def _same_parameters(declared: ast.stmt, program: Program) -> bool:
    def names(function: Any) -> list[str]:
        return [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]

    function = program.function
    plain = function is not None and not function.decorator_list
    return plain and names(declared) == names(function)


def _names_in(node: ast.AST) -> set[str]:
    bound = bound_names([node]) if isinstance(node, ast.stmt) else set()
    return bound | {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _is_self_contained(node: ast.stmt) -> bool:
    """Whether a statement means the same in a module, which runs once and not on each call."""
    nodes, text = [*ast.walk(node)], ast.unparse(node)
    if not isinstance(node, Function | ast.ClassDef | ast.Assign | ast.AnnAssign):
        return any(isinstance(each, ast.alias) for each in nodes)  # Imports are safe.
    if isinstance(node, ast.Assign | ast.AnnAssign):
        called = {ast.unparse(n.func).rpartition(".")[2] for n in nodes if isinstance(n, ast.Call)}
        is_in_capitals = all(name.isupper() for name in bound_names([node]))
        is_constant = bound_names([node]) and (is_in_capitals or called <= _MAKE_CONSTANTS)
        if not is_constant or varies(nodes) or called & {"open", "read_text", "ask", "_delegate"}:
            return False
    return not (_names_in(node) & {"context", "recent_calls"} or re.search(r"\bglobal \w", text))


def _meaning(node: ast.stmt, name: str) -> str:
    if isinstance(node, ast.Import | ast.ImportFrom):
        [original, *_] = (
            each.name for each in node.names if name in bound_names([ast.Import([each])])
        )
        return f"{getattr(node, 'module', '')} {original.partition('.')[0]}"
    return ast.unparse(node)


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
