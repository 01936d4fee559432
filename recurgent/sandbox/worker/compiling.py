"""Turns the source of a program into code that a worker can run."""

from __future__ import annotations

import ast
import types
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..shared import top_level, traces
from ..shared.messages import Source
from . import partial_uses
from .variables import keep_loop_variables

PROGRAM_FILE = "<program>"
METHOD_PREFIX = "method "
# These need no import of a package: a frame that is passed in can draw itself.
_LIBRARY_WORDS = ("sqlite3", "plot", ".hist")


class Compiled(NamedTuple):
    """A program that is ready to run."""

    code: types.CodeType
    entry: str | None
    #: The functions that take `self`.
    methods: list[str]
    called_on_self: frozenset[str]
    has_variables: bool
    traces: traces.Traces
    #: Whether an item may leave a figure, an option or a connection for the next.
    uses_libraries: bool
    #: Whether its top level holds nothing that a run could change.
    is_one_method: bool


def compile_program(
    source: Source, adaptations: Iterable[Callable[[ast.Module], None]]
) -> Compiled:
    tree, methods = ast.parse(source.code), []
    for node in tree.body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        parameters = node.args
        if node.name == source.entry:
            # Annotations may name types that exist only on the host.
            node.returns = None
            for parameter in ast.walk(parameters):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None
        if [first.arg for first in [*parameters.posonlyargs, *parameters.args][:1]] == ["self"]:
            # As in a class, a method named `sum` leaves the builtin alone and takes `self=`.
            methods.append(node.name)
            node.name = METHOD_PREFIX + node.name
            if not parameters.posonlyargs:
                parameters.posonlyargs.append(parameters.args.pop(0))
    is_one_method = _is_one_method(tree)
    for adapt in adaptations:
        adapt(tree)
    partial_uses.mark(tree)
    keep_loop_variables(tree)
    code = compile(tree, PROGRAM_FILE, "exec", dont_inherit=True)
    has_variables = bool(top_level.variables(tree))
    called = frozenset(source.called_on_self)
    left = traces.of(source.code)
    uses_libraries = left.uses_packages or any(word in source.code for word in _LIBRARY_WORDS)
    facts = has_variables, left, uses_libraries, is_one_method
    return Compiled(code, source.entry, methods, called, *facts)


def _is_one_method(tree: ast.Module) -> bool:
    match [node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)]:
        case [ast.FunctionDef(args=parameters, decorator_list=[])]:
            defaults = [*parameters.defaults, *filter(None, parameters.kw_defaults)]
            return all(isinstance(each, ast.Constant) for each in defaults) and not any(
                isinstance(node, ast.Global | ast.ClassDef)
                or getattr(node, "id", "") in ("context", "globals")
                for node in ast.walk(tree)
            )
    return False
