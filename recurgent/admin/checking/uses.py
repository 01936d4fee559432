"""What a program's code takes from outside itself: methods, children, state and names."""

from __future__ import annotations

import ast
import contextlib
import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...programs.policy import takes_self
from ...programs.program import (
    CALL_FIRST,
    Function,
    Program,
    last_name,
    name_on_self,
    undefined_names,
)
from ...signatures.contract import Shape
from ...signatures.declaration import RESERVED

#: Stands for a value that only a run of the program gives.
COMPUTED: Any = object()
#: A call of one of these on what may be an agent is more likely a call on data.
PLAIN_METHODS = {name for kind in (str, bytes, list, dict, set, int, float) for name in dir(kind)}

_REARRANGING = {"list", "tuple", "sorted", "reversed", "zip", "enumerate", "dict", "next", "iter"}


@dataclass(frozen=True)
class Child:
    """An agent that a program makes."""

    parent: Receiver
    call: ast.Call


#: The program's own agent, a child, `self.KEY` for an entry of the state, or a parameter's name.
Receiver = Literal["self"] | Child | str


class MethodUse(NamedTuple):
    """A place where a program may call a method of an agent."""

    receiver: Receiver
    method: str
    #: None where the code does not show the arguments, as in `map(self.clean, rows)`.
    shape: Shape | None
    has_constant_arguments: bool
    #: Whether it is a call on that agent for sure. Otherwise it may as well be data.
    is_certain: bool


class Uses:
    """Follows agents through one program's variables, without regard to the order of its steps."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._nodes = [*_nodes_with_its_self(program.tree)]
        self._functions = {n.name: n for n in self._nodes if isinstance(n, Function)}
        #: What is assigned to each name, and whether whole or as an item of a collection.
        self._bound: dict[str, list[tuple[ast.AST, bool]]] = defaultdict(list)
        for node in self._nodes:
            self._note_bindings(node)

    def methods(self) -> Iterator[MethodUse]:
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        call_of = {call.func: call for call in calls}
        passed = {each for call in calls for each in _passed_to_be_called(call)}
        own = {
            it.name for it in self.program.tree.body if isinstance(it, Function) and takes_self(it)
        }
        for node in self._nodes:
            if not isinstance(node, ast.Attribute) or node.attr in RESERVED:
                continue
            call = call_of.get(node)
            arguments = [*call.args, *(each.value for each in call.keywords)] if call else None
            is_constant = arguments is not None and COMPUTED not in map(self.value, arguments)
            for receiver, is_whole in self._agents(node.value, set()):
                is_agent = is_whole or node.attr not in PLAIN_METHODS
                is_certain = is_agent and (call is not None or node in passed)
                if not (receiver == "self" and node.attr in own):
                    yield MethodUse(receiver, node.attr, _shape(call), is_constant, is_certain)

    def children_kept_as(self, entry: str) -> Iterator[tuple[Child, bool]]:
        """The children that it puts in `self.KEY`, each with False if within a collection."""
        for value, is_whole in self._bound.get(entry, ()):
            for agent, is_it in self._agents(value, set()):
                if isinstance(agent, Child):
                    yield agent, is_whole and is_it

    def arguments_of(self, child: Child) -> dict[str, Any]:
        """A child's role and settings. Any that come by `**` are under the name `settings`."""
        given = {each.arg or "settings": each.value for each in child.call.keywords}
        given.update(zip(["role"], child.call.args, strict=False))
        return {name: self.value(node) for name, node in given.items()}

    def value(self, node: ast.AST) -> Any:
        """A constant, also through a variable that is assigned once. Otherwise COMPUTED."""
        if isinstance(node, ast.Name) and node.id not in self._parameters:
            match self._bound[node.id]:
                case [(assigned, True)]:
                    node = assigned
        with contextlib.suppress(ValueError, TypeError):
            return ast.literal_eval(node)
        return COMPUTED

    @property
    def state_written(self) -> set[str]:
        stored = (n for n in self._nodes if isinstance(getattr(n, "ctx", None), ast.Store))
        updated = {node.target for node in self._nodes if isinstance(node, ast.AugAssign)}
        keys = {name_on_self(node) for node in stored if node not in updated}
        for node in self._nodes:
            match node:
                case ast.Call(ast.Attribute(_, "remember" | "update"), _, keywords):
                    keys |= {each.arg for each in keywords}
                case ast.Call(ast.Name("setattr") | ast.Attribute(_, "setdefault")):
                    keys.add(name_on_self(node))
        return {key for key in keys if key}

    @property
    def may_change_state(self) -> bool:
        """Whether it touches the state at all, since a read may be a change in place."""
        called = {use.method for use in self.methods() if use.receiver == "self" and use.is_certain}
        return self.program.reads_any_state or bool(self.program.names_on_self - called)

    @property
    def state_required(self) -> set[str]:
        """The names that it reads on its agent with no sign of expecting them to be missing."""
        handlers = [node for node in self._nodes if isinstance(node, ast.ExceptHandler)]
        caught = {getattr(it, "id", "") for each in handlers for it in ast.walk(each.type or each)}
        if caught & {"AttributeError", "Exception"} or not all(each.type for each in handlers):
            return set()
        read = {name_on_self(node) for node in self._nodes if isinstance(node, ast.Attribute)}
        called = {use.method for use in self.methods() if use.is_certain}
        others = {*self.program.texts, *self.state_written, *called, *self._functions, *RESERVED}
        return {key for key in read if key and not key.startswith("__")} - others

    @property
    def names(self) -> frozenset[str]:
        """The names that it needs to be given. Some annotations are never evaluated."""
        tree = copy.deepcopy(self.program.tree)
        imported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
        if "*" in imported:
            return frozenset()
        for function in [node for node in ast.walk(tree) if isinstance(node, Function)]:
            is_bare = function.name == self.program.source.entry or "annotations" in imported
            function.returns = None if is_bare else function.returns
            for node in ast.walk(function):
                if isinstance(node, ast.AnnAssign) or (is_bare and isinstance(node, ast.arg)):
                    node.annotation = ast.Constant(None)
        return self.program.free_names & undefined_names(ast.unparse(tree))

    @property
    def imports(self) -> list[str]:
        """Its import statements that are under no condition."""
        bodies = [self.program.tree.body, *(each.body for each in self._functions.values())]
        steps = (step for body in bodies for step in body)
        found = (ast.unparse(s) for s in steps if isinstance(s, ast.Import | ast.ImportFrom))
        return [step for step in found if "__future__" not in step]

    @property
    def called_names(self) -> set[str]:
        """What it calls and does not define: `name`, or `.name` for an attribute."""
        callees = (node.func for node in ast.walk(self.program.tree) if isinstance(node, ast.Call))
        names = {"." * isinstance(each, ast.Attribute) + last_name(each) for each in callees}
        return names - self._functions.keys()

    @property
    def _parameters(self) -> set[str]:
        nodes = ast.walk(self.program.function.args) if self.program.function else ()
        return {node.arg for node in nodes if isinstance(node, ast.arg)}

    def _note_bindings(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._bind(target, value, True)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                self._bind(target, value, True)
            case ast.For(target, items) | ast.comprehension(target, items):
                self._bind(target, items, False)
            case ast.AugAssign(target, _, items):
                self._bind(target, items, False)
            case ast.Call(ast.Attribute(target, "append" | "setdefault"), [*_, value]):
                self._bind(node if name_on_self(node) else target, value, False)
            case ast.FunctionDef(name):
                returns = (it.value for it in ast.walk(node) if isinstance(it, ast.Return))
                self._bound[f"{name}()"] += [(value, True) for value in returns if value]
            case ast.Call(callee, args, keywords) if self._is_local(callee):
                parameters = self._functions[last_name(callee)].args.args
                names = [each.arg for each in parameters[isinstance(callee, ast.Attribute) :]]
                given = [*zip(names, args, strict=False), *((k.arg, k.value) for k in keywords)]
                for parameter, argument in given:
                    self._bound[parameter or ""].append((argument, True))

    def _bind(self, target: ast.AST, value: ast.AST, is_whole: bool) -> None:
        if key := name_on_self(target):
            self._bound[f"self.{key}"].append((value, is_whole))
        elif isinstance(target, ast.Name):
            self._bound[target.id].append((value, is_whole))
        elif isinstance(target, ast.Subscript):
            self._bind(target.value, value, False)
        elif isinstance(target, ast.Tuple | ast.List):
            parts = getattr(value, "elts", ())
            is_paired = is_whole and len(parts) == len(target.elts)
            for index, each in enumerate(target.elts):
                self._bind(each, parts[index] if is_paired else value, is_paired)

    def _is_local(self, callee: ast.AST) -> bool:
        is_reachable = isinstance(callee, ast.Name) or name_on_self(callee) is not None
        return is_reachable and last_name(callee) in self._functions

    def _agents(self, node: ast.AST, seen: set[str]) -> Iterator[tuple[Receiver, bool]]:
        """The agents that an expression may give, each with whether it can give nothing else."""
        inner: list[tuple[Any, bool]] = []
        name = f"self.{key}" if (key := name_on_self(node)) else None
        match node:
            case ast.Name("self"):
                yield "self", True
            case ast.Name(name):
                pass
            case ast.Call(callee) if _makes_an_agent(callee):
                yield Child("self", node), True
            case ast.Call(ast.Attribute(parent, "delegate")):
                yield from ((Child(it, node), True) for it, _ in self._agents(parent, seen))
            case ast.Call(callee) if self._is_local(callee):
                name = f"{last_name(callee)}()"
            case ast.Call(ast.Attribute(part, "remember")) | ast.NamedExpr(_, part):
                inner = [(part, True)]
            case ast.IfExp(_, one, other):
                inner = [(one, True), (other, True)]
            case ast.BoolOp(_, parts):
                inner = [(part, True) for part in parts]
            case ast.List(parts) | ast.Tuple(parts) | ast.Dict(_, parts):
                inner = [(part, False) for part in parts]
            case ast.Call(ast.Name(function), parts) if function in _REARRANGING:
                inner = [(part, False) for part in parts]
            case ast.ListComp(part) | ast.GeneratorExp(part) | ast.DictComp(_, part):
                inner = [(part, False)]
            case ast.Subscript(part) | ast.Call(ast.Attribute(part, "values" | "items" | "get")):
                # If that part is surely an agent, this is a call of its method, which gives data.
                found = self._agents(part, seen)
                yield from (
                    (it, False)
                    for it, is_it in found
                    if not is_it or (isinstance(it, str) and it != "self")
                )
        if name and name not in seen:
            seen = seen | {name}
            if key or name in self._parameters:
                yield name, True
            is_only_one = sum(ast.unparse(it) != "None" for it, _ in self._bound[name]) == 1
            inner += [(value, is_whole and is_only_one) for value, is_whole in self._bound[name]]
        for part, is_whole in inner:
            yield from ((it, is_whole and is_it) for it, is_it in self._agents(part, seen))


def _nodes_with_its_self(node: ast.AST) -> Iterator[ast.AST]:
    """All nodes but those of the program's own classes, where `self` is something else."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.ClassDef):
            yield from _nodes_with_its_self(child)


def _makes_an_agent(callee: ast.AST) -> bool:
    kind = callee.value if isinstance(callee, ast.Attribute) and callee.attr == "for_" else callee
    return last_name(kind) == "Agent"


def _passed_to_be_called(call: ast.Call) -> list[ast.expr]:
    first = call.args[:1] if last_name(call.func) in CALL_FIRST else []
    return first + [each.value for each in call.keywords if each.arg in ("key", "target")]


def _shape(call: ast.Call | None) -> Shape | None:
    if call is None or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    keywords = [each.arg or "" for each in call.keywords]
    return (len(call.args), tuple(sorted(keywords))) if all(keywords) else None
