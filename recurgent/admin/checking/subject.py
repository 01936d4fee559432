"""An agent whose stored programs are examined."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ...programs.method_store import MethodStore, StoredProgram
from ...programs.records import Example
from ...runtime.fit import evolution
from ...runtime.internals import AgentInternals
from ...settings import stricter
from ...signatures.docstrings import definition_of
from ..catalog import Listing, listings
from ..declarations import with_settings
from .uses import Uses

#: Examples are no calls of the user's, so they are not captured as notes.
UNOBSERVED = {"capture": False}


class Subject:
    """An agent as production has it, with a copy that can run examples and writes nothing."""

    #: False if only the store is at hand, so that the class's members and tools are not all known.
    is_whole = True
    #: Whether a method with no program may be a judge that the store and the source do not show.
    may_have_other_judges = False

    def __init__(self, production: AgentInternals) -> None:
        self.production, self.settings = production, production.settings
        frozen = stricter("frozen", self.settings.frozen, "code")
        self.internals = with_settings(production, {"frozen": frozen, "log": False, **UNOBSERVED})
        declaration = production.declaration
        self.label = production.label
        self.judges = {name for name, each in declaration.methods.items() if each.is_judge}
        #: The real methods, properties and constants of its class.
        self.on_host = {*declaration.on_host, *declaration.computed}
        #: Why the examples of some programs could not be run.
        self.skipped: dict[StoredProgram, str] = {}

    def obstacle(self, listing: Listing) -> str | None:
        """Why no example that reaches this program can run here, if none can."""
        return None

    def recorded(self, listing: Listing) -> list[Example]:
        """The calls that stand in for the examples of a docstring that is not at hand."""
        return []

    def left_out(self, listing: Listing) -> str | None:
        """What could not be tried of a program, for want of its class."""
        return self.skipped.get(listing.stored)

    def has_examples(self, listing: Listing) -> bool:
        """Whether it has examples that may not have been run."""
        return bool(self.left_out(listing) and listing.method_store.taught)

    def of_role(self, method: str | None = None) -> list[MethodStore]:
        """The files of its role, for any declaration and in any folder."""
        return self.internals.store.method_stores(self.internals.stored_role, method)

    def method_stores(self, method: str) -> list[MethodStore]:
        """The method's files under the present declaration, for each shape of call."""
        declared = self.internals.declaration.methods.get(method)
        if declared and declared.shape:
            shapes = {declared.shape}
        else:
            shapes = {each.key[2:4] for each in self.of_role(method)}
        return [self.internals.method_store(method, shape) for shape in sorted(shapes)]

    def programs(self, method: str) -> list[Listing]:
        """The method's programs that fit its present declaration."""
        found = listings(self.method_stores(method))
        return [each for each in found if evolution.fits(self.internals, method, each.stored)]

    @functools.cached_property
    def methods(self) -> list[str]:
        """The declared methods, and then the others that have files."""
        stored = sorted(each.key.method for each in self.of_role())
        names = dict.fromkeys([*self.internals.declaration.methods, *stored])
        return [name for name in names if name not in self.on_host]

    @functools.cached_property
    def uses(self) -> list[tuple[Listing, Uses]]:
        found = (each for method in self.methods for each in self.programs(method))
        return [(each, Uses(each.stored.program)) for each in found]

    @functools.cached_property
    def state_keys(self) -> set[str]:
        """The keys that the agent has or declares, and those that its code may write."""
        keys = {*self.production.state, *self.production.declaration.fields}
        for function in self._real_functions():
            keys.update(_written_by(function.__code__))
        for listing, uses in self.uses:
            keys |= uses.state_written.difference(listing.stored.needs)
        return keys

    def undeclared_calls(self) -> Iterator[tuple[str, str]]:
        """Each real method with a method that it calls on `self` and that its class lacks."""
        kind = type(self.production.agent)
        for function in self._real_functions():
            for node in ast.walk(definition_of(function) or ast.Pass()):
                match node:
                    case ast.Call(ast.Attribute(ast.Name("self"), name)) if name[0] != "_":
                        if not (hasattr(kind, name) or name in self.state_keys):
                            yield function.__name__, name

    def _real_functions(self) -> Iterator[FunctionType]:
        for kind in type(self.production.agent).__mro__[:-2]:
            for member in vars(kind).values():
                parts = [member.fget, member.fset] if isinstance(member, property) else [member]
                functions = map(inspect.unwrap, filter(inspect.isfunction, parts))
                yield from filter(inspect.isfunction, functions)


def _written_by(code: Any) -> Iterator[str]:
    """The attributes that code assigns, with its texts, among which are keys and keywords."""
    if isinstance(code, CodeType):
        yield from (
            step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"
        )
        code = code.co_consts
    if isinstance(code, tuple):
        yield from (name for constant in code for name in _written_by(constant))
    elif isinstance(code, str):
        yield code
