"""What a program may do besides giving a result. In doubt, the answer is that it may."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from ..programs.program import Program, last_name, undefined_names

_CHANGING_METHODS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "insert", "pop"}
    | {"popitem", "popleft", "remove", "reverse", "rotate", "setdefault", "sort", "subtract"}
    | {"update", "difference_update", "intersection_update", "symmetric_difference_update"}
    | {"move_to_end", "remember", "__setitem__", "__delitem__", "__setattr__", "__iadd__"}
)
#: These change their first argument.
_CHANGING_FUNCTIONS = frozenset(
    {"setattr", "delattr", "setitem", "delitem", "iadd", "iconcat", "ior", "shuffle", "heapify"}
    | {"heappush", "heappop", "heappushpop", "heapreplace", "insort", "insort_left", "insort_right"}
)
_MAKE_NEW = frozenset(
    {"list", "dict", "set", "sorted", "Counter", "defaultdict", "OrderedDict", "deque", "copy"}
    | {"deepcopy", "str", "int", "float", "len", "round", "Decimal", "split", "strip", "lower"}
)
_LAZY = frozenset(
    {"map", "filter", "zip", "reversed", "enumerate", "iter", "keys", "values", "items"}
    | {"finditer", "glob", "rglob", "iterdir", "reader", "DictReader", "elements"}
)
_ITERTOOLS = frozenset({*dir(itertools), "from_iterable"})
_CONSUMING = frozenset(
    {"list", "dict", "set", "frozenset", "tuple", "sorted", "sum", "min", "max", "any", "all"}
    | {"len", "next", "join", "extend", "update", "Counter", "deque", "mean", "median", "prod"}
)
_STATE = ("self", "context")


class Effects:
    """The facts about one program that decide which helpers its method needs."""

    def __init__(self, program: Program) -> None:
        self._program, self._nodes = program, [*ast.walk(program.tree)]
        #: Every name and attribute in the code, and each name that it imports.
        self.words = {n.name if isinstance(n, ast.alias) else last_name(n) for n in self._nodes}
        #: The attributes that it sets on anything but its agent.
        self.assigned = {
            node.attr
            for node in self._nodes
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if ast.unparse(node.value) != "self"
        }
        new = self._new_names()
        #: The expressions for the objects that it changes, but for those that it has made itself.
        self._changed = [each for each in self._targets() if getattr(each, "id", "") not in new]
        self.uses_state = not self.words.isdisjoint(_STATE)
        self.starts_threads = bool(program.imports & {"threading", "concurrent", "asyncio"}) or (
            isinstance(program.function, ast.AsyncFunctionDef)
        )

    @property
    def changes(self) -> bool:
        return bool(self._changed)

    @property
    def changes_arguments(self) -> bool:
        """Whether a changed object may be an argument, even one that it has put in the state."""
        is_stored = any(
            isinstance(node, ast.Assign) and _root(node.targets[0]) in _STATE
            for node in self._nodes
        )
        inner = [each for each in self._changed if getattr(each, "id", "") not in _STATE]
        return any(_root(each) not in _STATE for each in inner) or len(inner) > (not is_stored)

    @property
    def is_one_step(self) -> bool:
        """Whether it only changes the state, once, and can no longer fail afterwards."""
        function = self._program.function
        steps = [*function.body] if function else []
        result = steps.pop() if steps and isinstance(steps[-1], ast.Return) else ast.Return(None)
        match steps[-1:]:
            case [ast.Assign([target]) | ast.AugAssign(target)]:
                pass
            case [ast.Expr(ast.Call(ast.Attribute(target, "append" | "add")))]:
                pass
            case _:
                return False
        value, place = getattr(result, "value", None), ast.unparse(target)
        is_safe = isinstance(value, ast.Name | ast.Constant | None) or (
            ast.unparse(value) in (place, f"len({place})")
        )
        own = {*ast.walk(target)}
        is_only = all(each in own for each in self._changed)
        return is_safe and is_only and _root(target) in _STATE and not self.changes_arguments

    @property
    def is_lazy(self) -> bool:
        """Whether an iterator or a dict's view may outlive the call."""
        lazy = _LAZY | (_ITERTOOLS if "itertools" in self._program.imports else set())
        functions = (node for node in self._nodes if isinstance(node, ast.FunctionDef))
        lazy |= {f.name for f in functions if f is not self._program.function and _has_yield(f)}
        used: set[Any] = set()
        for node in self._nodes:
            match node:
                case ast.For(_, source) | ast.comprehension(_, source) | ast.Starred(source):
                    used.add(source)
                case ast.Call(callee, args) if last_name(callee) in _CONSUMING | lazy:
                    used.update(args)
                case ast.Compare() | ast.BinOp():
                    used.update(ast.iter_child_nodes(node))
        return any(
            isinstance(node, ast.GeneratorExp)
            or (isinstance(node, ast.Call) and last_name(node.func) in lazy)
            for node in self._nodes
            if node not in used
        )

    def names_given(self) -> frozenset[str]:
        """The names that it takes from outside, such as tools."""
        return undefined_names(self._program.code)

    def _targets(self) -> Iterator[ast.expr]:
        for node in self._nodes:
            match node:
                case ast.Attribute(owner, _, use) | ast.Subscript(owner, _, use) if not isinstance(
                    use, ast.Load
                ):
                    yield owner
                case ast.Attribute(owner, name) if name in _CHANGING_METHODS:
                    yield owner
                case ast.Call(callee, [first, *_]) if last_name(callee) in _CHANGING_FUNCTIONS:
                    yield first
                case ast.alias(name, other) if other and name in _CHANGING_FUNCTIONS:
                    yield ast.Name("")
                case ast.AugAssign(_, ast.Add() | ast.Sub(), ast.Constant() | ast.JoinedStr()):
                    pass
                case ast.AugAssign(target, operator) if not isinstance(
                    operator, ast.Div | ast.FloorDiv | ast.Mod
                ):
                    yield target  # `+=` changes a list in place.

    def _new_names(self) -> set[str]:
        """The variables that only ever hold an object that the program has made."""
        made = set()
        for node in self._nodes:
            match node:
                case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                    is_unpacked = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
                    pairs = [(target, value)]
                    if is_unpacked:
                        pairs = [*zip(target.elts, value.elts, strict=False)]  # type: ignore[attr-defined,union-attr]
                    made |= {name for name, value in pairs if _is_new(value)}
                case ast.AugAssign(target):
                    made.add(target)
        stored = [n for n in self._nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store]
        others = {node.id for node in stored if node not in made}
        others |= {node.arg for node in self._nodes if isinstance(node, ast.arg)}
        return {node.id for node in stored} - others - {"args", "kwargs"}


def _is_new(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Call):
        return last_name(value.func) in _MAKE_NEW
    displays = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp
    return isinstance(value, displays | ast.Constant | ast.JoinedStr | ast.BinOp)


def _has_yield(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return str(getattr(node, "id", ""))
