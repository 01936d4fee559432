"""A program: checked code, and what can be told about it without running it."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import hashlib
import inspect
import keyword
import re
import symtable
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import InvalidCodeError
from ..sandbox.shared import syntax
from ..sandbox.shared.messages import Source
from ..signatures.contract import Shape
from . import policy
from .policy import takes_self

CODE_LIMIT = 200_000
#: The names that every program is given.
PROVIDED = frozenset(
    {"context", "Agent", "Budget", "Refused", "RecurgentError", "ask", "recent_calls"}
)
SCRIPT_NAMES = frozenset({"self", "args", "kwargs", "result"})

# Functions that call their first argument, and those that call their `key` or `target`.
CALL_FIRST = frozenset({"map", "filter", "starmap", "reduce", "partial", "submit", "to_thread"})
_CALL_KEYWORD = frozenset(
    {"sorted", "sort", "min", "max", "groupby", "nlargest", "nsmallest", "Thread"}
)
_VARYING_MODULES = frozenset({"random", "secrets", "time", "threading", "concurrent", "asyncio"})
_VARYING_NAMES = frozenset(
    {"now", "utcnow", "today", "uuid1", "uuid4", "urandom", "getpid", "getcwd", "stat", "exists"}
    | {"is_file", "is_dir", "isfile", "isdir", "getsize", "getmtime"}
)

Function = ast.FunctionDef | ast.AsyncFunctionDef
#: A positional argument's index, or a keyword.
Slot = int | str


@dataclass(frozen=True)
class Program:
    """Code that has passed the static checks, with the facts that its syntax tree shows."""

    id: str
    code: str
    source: Source
    tree: ast.Module
    #: The function to call, or None for a script.
    function: Function | None
    state_read: frozenset[str]
    #: The packages that it cannot do without.
    imports: frozenset[str]
    #: Names that it uses and does not define, such as the caller's classes.
    free_names: frozenset[str]
    #: Whether it looks at the clock, at chance or at the disk.
    varies: bool

    @functools.cached_property
    def texts(self) -> frozenset[str]:
        """The string constants in the code, which include the keys that it looks up."""
        values = (node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant))
        return frozenset(value for value in values if isinstance(value, str))

    @functools.cached_property
    def names_on_self(self) -> frozenset[str]:
        """The names that it reads, writes or calls on its agent."""
        return frozenset(_names_on_self([*ast.walk(self.tree)]))

    @property
    def reads_any_state(self) -> bool:
        """Whether it may read keys that its code does not spell out."""
        nodes = [*ast.walk(self.tree)]
        uses = sum(isinstance(n, ast.Name) and n.id in ("self", "context") for n in nodes)
        as_mapping = self.state_read & {"runtime_context", "__dict__"}
        return bool(as_mapping) or uses > len([*_names_on_self(nodes)])

    def is_like(self, other: Program) -> bool:
        """Whether the two differ at most in layout and comments."""
        return ast.dump(self.tree) == ast.dump(other.tree)

    def places(self, shape: Shape) -> dict[Slot, tuple[str, Slot | None]]:
        """Where each argument lands: a parameter, and for `*args` or `**kwargs` the place in it."""
        if self.function is None:
            slots: list[Slot] = [*range(shape[0]), *shape[1]]
            return {slot: ("args" if isinstance(slot, int) else "kwargs", slot) for slot in slots}
        try:
            return _places(self.function, shape)
        except TypeError as error:
            raise InvalidCodeError(
                f"`{self.function.name}` cannot take the call: {error}"
            ) from None

    def respelling(self, shape: Shape, other: Shape) -> dict[Slot, Slot] | None:
        """For each slot of `other`, that of `shape` which fills the same parameter, if all do."""
        with contextlib.suppress(InvalidCodeError):
            ours = {place: slot for slot, place in self.places(shape).items()}
            theirs = self.places(other)
            if ours.keys() == {*theirs.values()}:
                return {slot: ours[place] for slot, place in theirs.items()}
        return None

    def ignored(self, shape: Shape) -> list[Slot]:
        """The arguments of such a call that it never reads. Raises if it cannot take them."""
        body = (self.function or self.tree).body
        return [slot for slot, place in self.places(shape).items() if not _reads(body, *place)]

    @property
    def always_raises(self) -> bool:
        return any(isinstance(node, ast.Raise) for node in (self.function or self.tree).body)

    @property
    def always_refuses(self) -> bool:
        body = (self.function or self.tree).body
        raised = (node.exc for node in body if isinstance(node, ast.Raise) and node.exc)
        returns = any(isinstance(node, ast.Return) for step in body for node in ast.walk(step))
        return not returns and any(last_name(getattr(e, "func", e)) == "Refused" for e in raised)


def function_name(method: str) -> str:
    """A method may be called `import` or `to-csv`; its function may not."""
    name = re.sub(r"\W", "_", method)
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"do_{name}"


def class_name(role: str) -> str:
    """`CsvExplorer` for "csv explorer"."""
    words = re.findall(r"[^\W_]+", re.split(r"[.,:;\n]", role)[0])[:4]
    name = "".join(word[0].upper() + word[1:] for word in words)
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"Role{name}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]


def short_digest(text: str) -> str:
    """Stands in a committed record for a name or a shape, which can be data."""
    return digest(text)[:8]


def identity(code: str, method: str) -> str:
    """The `Program.id` of this code."""
    return digest(f"{function_name(method)}\n{code}")


def parse(code: str) -> ast.Module:
    if len(code) > CODE_LIMIT:
        raise InvalidCodeError(f"The code is longer than the limit of {CODE_LIMIT:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "<program>", "exec", dont_inherit=True)
            return syntax.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InvalidCodeError(f"The code is not valid Python: {error}") from None


@functools.lru_cache(maxsize=512)
def check(code: str, method: str) -> Program:
    """The program in `code`. Raises InvalidCodeError."""
    tree, name = parse(code), function_name(method)
    try:
        violations = policy.violations(tree)
    except RecursionError:
        violations = ["It is nested too deeply."]
    if violations:
        raise InvalidCodeError("The code breaks the sandbox's rules. " + " ".join(violations[:5]))
    function = _entry(tree, name)
    nodes = [*ast.walk(tree)]
    called = {*_called_on_self(nodes)}
    optional = {inner for node in _optional_steps(nodes) for inner in ast.walk(node)}
    id = identity(code, method)
    return Program(
        id=id,
        code=code,
        source=Source(id, code, name if function else None, tuple(sorted(called))),
        tree=tree,
        function=function,
        state_read=frozenset(_state_read(nodes)) - called,
        imports=frozenset(_imports([node for node in nodes if node not in optional])),
        free_names=undefined_names(code) - PROVIDED - (frozenset() if function else SCRIPT_NAMES),
        varies=varies(nodes),
    )


def varies(nodes: list[ast.AST]) -> bool:
    mentioned = {last_name(node) for node in nodes}
    return bool({*_imports(nodes)} & _VARYING_MODULES or mentioned & _VARYING_NAMES)


def undefined_names(code: str) -> frozenset[str]:
    with warnings.catch_warnings(action="ignore"):
        tables = [module := symtable.symtable(code, "<program>", "exec")]
    used: set[str] = set()
    bound = {*dir(builtins)}
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is module or symbol.is_global():
                is_bound = symbol.is_assigned() or symbol.is_imported()
                (bound if is_bound else used).add(symbol.get_name())
    return frozenset(used - bound)


def _entry(tree: ast.Module, name: str) -> Function | None:
    named = [node for node in tree.body if isinstance(node, Function) and node.name == name]
    steps = [node for node in tree.body if not isinstance(node, Function | ast.ClassDef)]
    names = {node.id for step in steps for node in ast.walk(step) if isinstance(node, ast.Name)}
    if named and (takes_self(named[-1]) or "result" not in names):
        return named[-1]
    acts = any(isinstance(step, ast.While | ast.For | ast.Raise | ast.With) for step in steps)
    computes = any(
        isinstance(s, ast.Expr) and isinstance(s.value, ast.Call | ast.BinOp) for s in steps
    )
    only_steps = len(steps) == len(tree.body)
    if names & {"result", "context", "self"} or (only_steps and (acts or computes)):
        return None
    raise InvalidCodeError(f"The code must define a function `{name}(self, ...)` at its top level.")


def _called_on_self(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(ast.Name("self"), name)):
                yield name
        match node:
            case ast.Call(callee, [ast.Attribute(ast.Name("self"), name), *_]) if (
                last_name(callee) in CALL_FIRST
            ):
                yield name
            case ast.Call(callee, _, keywords) if last_name(callee) in _CALL_KEYWORD:
                for passed in keywords:
                    match passed:
                        case ast.keyword("key" | "target", ast.Attribute(ast.Name("self"), name)):
                            yield name


def last_name(node: ast.AST) -> str:
    """The last word of a name or an attribute, and else an empty text."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _optional_steps(nodes: list[ast.AST]) -> Iterator[ast.stmt]:
    """The statements whose imports never run, or are allowed to fail."""
    for node in nodes:
        match node:
            case ast.If(test, steps) if last_name(test) == "TYPE_CHECKING":
                yield from steps
            case ast.Try(steps, handlers):
                for handler in handlers:
                    caught = {*map(last_name, ast.walk(handler.type or handler))}
                    goes_on = not any(isinstance(step, ast.Raise) for step in handler.body)
                    if goes_on and caught & {"ImportError", "ModuleNotFoundError"}:
                        yield from steps


def _imports(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _state_read(nodes: list[ast.AST]) -> Iterator[str]:
    updated = {id(node.target) for node in nodes if isinstance(node, ast.AugAssign)}
    return _names_on_self(
        [n for n in nodes if id(n) in updated or not isinstance(getattr(n, "ctx", None), ast.Store)]
    )


def _names_on_self(nodes: list[ast.AST]) -> Iterator[str]:
    # A call of `setattr` reads nothing, and has no `Store` context by which to tell.
    uses = (node for node in nodes if last_name(getattr(node, "func", node)) != "setattr")
    return (name for name in map(name_on_self, uses) if name is not None)


def name_on_self(node: ast.AST) -> str | None:
    """The name on the agent that this expression spells out, if it does."""
    match node:
        case (
            ast.Attribute(ast.Name("self"), key)
            | ast.Subscript(ast.Name("context"), ast.Constant(str(key)))
            | ast.Call(ast.Attribute(ast.Name("context")), [ast.Constant(str(key)), *_])
            | ast.Call(
                ast.Name("getattr" | "hasattr" | "setattr"),
                [ast.Name("self"), ast.Constant(str(key)), *_],
            )
        ):
            return key
    return None


def signature_of(
    function: Function, default: Callable[[ast.expr], Any] = lambda _: None
) -> inspect.Signature:
    """The parameters after `self`, each with what `default` makes of its default's source."""
    spec, kind = function.args, inspect.Parameter
    positional = [(arg, kind.POSITIONAL_ONLY) for arg in spec.posonlyargs] + [
        (arg, kind.POSITIONAL_OR_KEYWORD) for arg in spec.args
    ]
    defaults = [kind.empty] * (len(positional) - len(spec.defaults)) + [
        *map(default, spec.defaults)
    ]
    parameters = [
        kind(arg.arg, how, default=value)
        for (arg, how), value in zip(positional, defaults, strict=True)
    ][takes_self(function) :]
    parameters += [kind(spec.vararg.arg, kind.VAR_POSITIONAL)] if spec.vararg else []
    for arg, node in zip(spec.kwonlyargs, spec.kw_defaults, strict=True):
        parameters.append(
            kind(arg.arg, kind.KEYWORD_ONLY, default=default(node) if node else kind.empty)
        )
    parameters += [kind(spec.kwarg.arg, kind.VAR_KEYWORD)] if spec.kwarg else []
    return inspect.Signature(parameters)


def _places(function: Function, shape: Shape) -> dict[Slot, tuple[str, Slot | None]]:
    bound = signature_of(function).bind(*range(shape[0]), **{key: key for key in shape[1]})
    places: dict[Slot, tuple[str, Slot | None]] = {}
    for name, taken in bound.arguments.items():
        if isinstance(taken, tuple):
            places |= {slot: (name, index) for index, slot in enumerate(taken)}
        elif isinstance(taken, dict):
            places |= {slot: (name, slot) for slot in taken}
        else:
            places[taken] = name, None
    return places


def _reads(body: list[ast.stmt], name: str, place: Slot | None) -> bool:
    """Whether the value passed as `name`, or as `name[place]`, is read before it is replaced."""
    for statement in body:
        nodes = [*ast.walk(statement)]
        elsewhere = {id(container) for container in _other_places(nodes, place)}
        updated = {id(node.target) for node in nodes if isinstance(node, ast.AugAssign)}
        uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
        if any(
            id(u) in updated or (isinstance(u.ctx, ast.Load) and id(u) not in elsewhere)
            for u in uses
        ):
            return True
        replaced = any(isinstance(use.ctx, ast.Store) for use in uses)
        if replaced and isinstance(statement, ast.Assign | ast.AnnAssign):
            return False
    return False


def _other_places(nodes: list[ast.AST], place: Slot | None) -> Iterator[ast.AST]:
    """Containers that are indexed by a constant other than `place`."""
    for node in nodes if place is not None else ():
        match node:
            case ast.Subscript(container, ast.Constant(key)) | ast.Call(
                ast.Attribute(container, "get"), [ast.Constant(key), *_]
            ) if key != place:
                yield container
