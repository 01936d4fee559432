"""What the source of an agent's class says, when it is parsed and never run."""

from __future__ import annotations

import ast
import contextlib
import copy
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from ...programs.program import Function
from ...storage.redaction import MASK

#: Annotations that mean the same in every module that does not define the name itself.
_BUILTIN = {"int", "float", "complex", "bool", "str", "bytes", "list", "dict", "set", "tuple"}
_BUILTIN |= {"frozenset", "bytearray"}
_PLAIN_MODULES = {"decimal", "datetime", "fractions", "uuid"}
_RECORD_BASES = ("pydantic.", "typing.", "typing_extensions.")
_TYPING = {"Any", "Literal", "Optional", "Union", "Annotated", "List", "Dict", "Set", "Tuple"}


class Source:
    """A Python file. One that cannot be read or parsed has no classes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tree: ast.Module | None = None
        unreadable = (OSError, SyntaxError, ValueError, RecursionError)
        with contextlib.suppress(*unreadable), warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(path.read_bytes())
        nodes = [*ast.walk(self.tree)] if self.tree else []
        self.classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
        methods = {step for kind in self.classes for step in kind.body}
        functions = (n for n in nodes if isinstance(n, Function) and n not in methods)
        #: The functions that have no body, apart from methods.
        self.stubs = [*filter(is_stub, functions)]
        #: The full name of what each imported name stands for.
        self._imported: dict[str, str] = {}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
                self._imported |= {it.asname or it.name: module + it.name for it in node.names}
        #: Whether it assigns a docstring as it runs, so that those in its text may not hold.
        self.sets_docstrings = any(
            isinstance(node, ast.Attribute)
            and node.attr == "__doc__"
            and isinstance(node.ctx, ast.Store)
            for node in nodes
        )
        names = (node for node in nodes if isinstance(node, ast.Name))
        self._assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}

    def assigns(self, name: str) -> bool:
        return name in self._assigned

    def full_name(self, node: ast.expr) -> str:
        """`recurgent.Agent` for that class, however the file has imported it."""
        first, dot, rest = ast.unparse(node).partition("[")[0].partition(".")
        if first in ("Agent", "function", "judge") and "recurgent.*" in self._imported.values():
            return f"recurgent.{first}"
        return self._imported.get(first, first) + dot + rest

    def is_from_recurgent(self, node: ast.expr, name: str) -> bool:
        parts = self.full_name(node).split(".")
        return (parts[0], parts[-1]) == ("recurgent", name)

    def role(self, kind: ast.ClassDef) -> str | None:
        """The class's role, or None if the source does not settle it."""
        mentioned = {getattr(node, "id", "") for node in ast.walk(kind)}
        if kind.decorator_list or self.sets_docstrings or "__doc__" in mentioned:
            return None
        is_direct = all(self.is_from_recurgent(base, "Agent") for base in kind.bases)
        return ast.get_docstring(kind) or (kind.name if is_direct else None)

    def declared(self, kind: ast.ClassDef) -> dict[str, Function]:
        """The methods that the class itself leaves to the model, for certain."""
        functions = {node.name: node for node in kind.body if isinstance(node, Function)}
        return {
            name: node
            for name, node in functions.items()
            if is_stub(node) and not name.startswith("_")
            if not node.decorator_list or self.is_judge(node)
        }

    def is_judge(self, function: Function) -> bool:
        callees = (getattr(each, "func", each) for each in function.decorator_list)
        return any(self.is_from_recurgent(each, "judge") for each in callees)

    def as_class(self, function: Function, role: str) -> ast.ClassDef:
        """A plain function as the class behind it, which has it as a method."""
        method = copy.deepcopy(function)
        method.decorator_list = method.decorator_list if self.is_judge(function) else []
        (method.args.posonlyargs or method.args.args).insert(0, ast.arg("self"))
        kind: Any = ast.parse(f"class _(recurgent.Agent): {role!r}").body[0]
        kind.name, kind.body = role.rpartition(".")[0], [*kind.body, method]
        return cast(ast.ClassDef, kind)

    @property
    def has_plain_functions(self) -> bool:
        """Whether a function has one of the decorators, or has examples and any decorator."""
        return any(
            ">>>" in (ast.get_docstring(node) or "")
            or self.is_from_recurgent(getattr(each, "func", each), "function")
            or self.is_judge(node)
            for node in self.stubs
            for each in node.decorator_list
        )

    def signature_change(self, now: Function, before: Function) -> str | None:
        """How a method plainly differs from a stored header, if it does."""
        ours, theirs = _parameters(now), _parameters(before)
        if [*ours] != [*theirs]:
            return "its parameters have changed"
        for name, (annotation, default) in ours.items():
            old_annotation, old_default = theirs[name]
            if self._differs(annotation, old_annotation):
                return f"the annotation of `{name}` has changed"
            values = {_literal(default), _literal(old_default)}
            if (default is None) != (old_default is None) or len(values - {None}) > 1:
                return f"the default of `{name}` has changed"
        return (
            "its return annotation has changed"
            if self._differs(now.returns, before.returns)
            else None
        )

    def fields_change(self, stored: ast.ClassDef) -> str | None:
        """How a record of this file plainly differs from its stored definition, if it does."""
        match [node for node in self.classes if node.name == stored.name]:
            case [node] if (before := _fields(stored)) and stored.name not in self._imported:
                now = _fields(node)
                has_all = all(self.full_name(base).startswith(_RECORD_BASES) for base in node.bases)
                is_changed = now.keys() - before.keys() or (has_all and before.keys() - now.keys())
                if is_changed or any(self._differs(now[n], before[n]) for n in now.keys() & before):
                    return f"the fields of {stored.name} have changed"
        return None

    def _differs(self, written: ast.expr | None, stored: ast.expr | None) -> bool:
        if written is None or stored is None:
            return written is not stored
        try:
            return self._spelled(written) != self._spelled(stored, is_stored=True)
        except (LookupError, SyntaxError):
            return False

    def _spelled(self, node: ast.expr, is_stored: bool = False) -> frozenset[object]:
        """The members of an annotation's union. Raises LookupError for what may be an alias."""
        match node:
            case ast.Constant(str(text)):
                return self._spelled(ast.parse(text, mode="eval").body, is_stored)
            case ast.Constant(value):
                return frozenset([value])
            case ast.BinOp(left, ast.BitOr(), right):
                return self._spelled(left, is_stored) | self._spelled(right, is_stored)
            case ast.Subscript(origin, inner):
                [name] = self._spelled(origin, is_stored)
                parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                if name == "Annotated":
                    return self._spelled(parts[0], is_stored)
                if name == "Literal":
                    if None in (values := frozenset(map(_literal, parts))):
                        raise LookupError(name)
                    return frozenset((name, value) for value in values)
                members = [self._spelled(part, is_stored) for part in parts]
                if name in ("Optional", "Union"):
                    return frozenset([None] * (name == "Optional")).union(*members)
                return frozenset([(name, *members)])
        return frozenset([ast.unparse(node) if is_stored else self._type_name(node)])

    def _type_name(self, node: ast.expr) -> str:
        module, _, name = self.full_name(node).rpartition(".")
        if ast.unparse(node) not in self._assigned:
            if module == "typing" and name in _TYPING:
                return name.lower() if name.lower() in _BUILTIN else name
            is_own = name in _BUILTIN or any(kind.name == name for kind in self.classes)
            if module in _PLAIN_MODULES or (is_own and not module):
                return name
        raise LookupError(name)


def _fields(kind: ast.ClassDef) -> dict[str, ast.expr]:
    return {
        step.target.id: step.annotation
        for step in kind.body
        if isinstance(step, ast.AnnAssign) and isinstance(step.target, ast.Name)
        if not step.target.id.startswith(("_", "model_config"))
        if not re.search("ClassVar|InitVar|KW_ONLY", ast.unparse(step.annotation))
    }


def is_stub(function: Function) -> bool:
    """Whether its body is only a docstring, `...` or `raise NotImplementedError`."""
    steps = (
        step
        for step in function.body
        if not isinstance(getattr(step, "value", 0), ast.Constant) or not isinstance(step, ast.Expr)
    )
    return all(ast.unparse(step).startswith("raise NotImplementedError") for step in steps)


def files_with_agents(paths: Iterable[Path]) -> set[Path]:
    """The files that define a plain function or a subclass of `Agent`, as far as names tell."""
    found: dict[str, set[Path]] = {}
    others: list[tuple[str, set[str], Path]] = []
    for path in paths:
        source = Source(path)
        if source.has_plain_functions:
            found.setdefault("", set()).add(path)
        for kind in _outside_functions(source.tree) if source.tree else ():
            bases = {source.full_name(base).rpartition(".")[2] for base in kind.bases}
            # A base class from an installed package is not read, but an example gives it away.
            docs = (ast.get_docstring(each) or "" for each in source.declared(kind).values())
            has_example = bases - {"Protocol", "ABC"} and any(">>>" in doc for doc in docs)
            if has_example or any(source.is_from_recurgent(base, "Agent") for base in kind.bases):
                found.setdefault(kind.name, set()).add(path)
            else:
                others.append((kind.name, bases, path))
    while heirs := [each for each in others if not each[1].isdisjoint(found)]:
        for name, _, path in heirs:
            found.setdefault(name, set()).add(path)
        others = [each for each in others if each not in heirs]
    return {path for each in found.values() for path in each}


def _outside_functions(node: ast.AST) -> Iterator[ast.ClassDef]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            yield child
        if isinstance(child, ast.stmt) and not isinstance(child, Function):
            yield from _outside_functions(child)


def _parameters(function: Function) -> dict[str, tuple[ast.expr | None, ast.expr | None]]:
    """The annotation and the default of each parameter after the first, by its marked name."""
    spec = function.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(positional) - len(spec.defaults)), *spec.defaults]
    found = [
        *(
            (it.arg + "/" * (it in spec.posonlyargs), it, default)
            for it, default in zip(positional, defaults, strict=True)
        ),
        *((f"*{it.arg}", it, None) for it in [spec.vararg] if it),
        *(
            (f"{it.arg}=", it, default)
            for it, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        ),
        *((f"**{it.arg}", it, None) for it in [spec.kwarg] if it),
    ]
    return {name: (it.annotation, default) for name, it, default in found[1:]}


def _literal(node: ast.expr | None) -> str | None:
    """A number, a text or the like as source. None for any other value, and for a masked one."""
    with contextlib.suppress(ValueError, TypeError):
        value = ast.literal_eval(node) if node else ...
        if isinstance(value, int | float | str | bytes | None) and MASK not in repr(value):
            return repr(value)
    return None
