"""Copies a typed agent's own code into one class, with whatever it reaches through `super()`."""

from __future__ import annotations

import ast
import inspect
import re
from typing import Any

from ..errors import UsageError
from ..runtime.agent import Agent
from ..signatures.declaration import Declaration
from . import definitions
from .spelling import NoSource, Speller, source_of

INITIALISER = "_initialise"
_NOT_COPIED = {"_declaration", "_abc_impl", "_is_protocol", "__init__", "__init_subclass__"}
#: What `Agent` gives its subclasses, for the classes that use it.
INHERITED = {
    "remember": "def remember(self, /, **state):\n    {assign}\n    return self",
    "runtime_context": "@property\ndef runtime_context(self):\n    return vars(self)",
    "delegate": "def delegate(self, role, **settings):\n    return _delegate(role, **settings)",
    "__setattr__": "def __setattr__(self, key, value):\n    _assign_checked(self, {{key: value}})",
}


def inherited(name: str, has_fields: bool) -> str:
    assign = "_assign_checked(self, state)" if has_fields else "vars(self).update(state)"
    return INHERITED[name].format(assign=assign)


class Members:
    """The real methods, properties and constants of a class and its bases, as source."""

    def __init__(self, kind: type, declaration: Declaration, speller: Speller) -> None:
        self._owners = [each for each in kind.__mro__ if each not in Agent.__mro__]
        self._speller, self._has_fields = speller, bool(declaration.fields)
        self._claimed: dict[str, Any] = {}
        self.texts: dict[str, str] = {}
        self.constants: set[str] = set()
        private = [
            name
            for owner in reversed(self._owners)
            for name, member in vars(owner).items()
            if name.startswith("_") and name not in _NOT_COPIED
            if not name.startswith("__") or _is_written_in(owner, member)
        ]
        for name in dict.fromkeys([*declaration.on_host, *declaration.computed, *private]):
            self._copy(name, self._owner_of(name, self._owners), name)

    def add_initialiser(self) -> list[str] | None:
        """Copy the class's own `__init__`, and give the keywords that it and its bases' take."""
        owners = [each for each in self._owners if _has_source(vars(each).get("__init__"))]
        if not owners or owners[0] is not self._owner_of("__init__", self._owners):
            return None
        self._copy("__init__", owners[0], INITIALISER)
        names: list[str] = []
        for owner in owners:
            parameters = [*inspect.signature(vars(owner)["__init__"]).parameters.values()][1:]
            named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
            names += [each.name for each in parameters if each.kind in named]
            if all(each.kind is not each.VAR_KEYWORD for each in parameters):
                break
        return [*dict.fromkeys(names)]

    def _owner_of(self, name: str, among: list[type]) -> Any:
        return next((each for each in among if name in vars(each)), None)

    def _copy(self, name: str, owner: type, new_name: str) -> None:
        member = vars(owner)[name]
        if isinstance(member, property):
            functions = [*filter(None, [member.fget, member.fset, member.fdel])]
        else:
            functions = [getattr(member, "func", getattr(member, "__func__", member))]
        try:
            is_method = getattr(functions[0], "__qualname__", "").startswith(
                owner.__qualname__ + "."
            )
            if inspect.isclass(member) or not (is_method or isinstance(member, property)):
                self.texts[new_name] = f"{new_name} = {self._value(member)}"
                self.constants |= set() if callable(member) else {new_name}
                return
            text = "\n\n".join(map(source_of, functions))
        except (OSError, TypeError, NoSource):
            raise UsageError(
                f"`{name}` cannot be exported: its source is not to be found."
            ) from None
        if new_name != name:
            text = re.sub(rf"(?m)^((?:async )?def |@){name}\b", rf"\g<1>{new_name}", text)
        self.texts[new_name] = ""  # The member keeps its place before those that it reaches.
        text = self._without_bases(
            text, owner, "cls" if isinstance(member, classmethod) else "self"
        )
        text = re.sub(r"(?<![\w.])(?:recurgent\.)?ask\(\s*self,", "recurgent.ask(_agent(),", text)
        self.texts[new_name] = text
        home = definitions.scope_around(inspect.unwrap(functions[0]))
        for each in definitions.names_in(text) & home.keys() - self.texts.keys():
            definitions.claim(self._claimed, each, home[each])
            self._speller.scope[each] = home[each]

    def _value(self, member: Any) -> str:
        if isinstance(member, staticmethod | classmethod):
            return f"{type(member).__name__}({self._speller.value(member.__func__)})"
        return self._speller.value(member)

    def _without_bases(self, text: str, owner: type, receiver: str) -> str:
        """The text with a copy in this class for each member of a base that it names."""
        bases = {each.__name__: index for index, each in enumerate([*self._owners, Agent])}

        def replacement(found: re.Match[str]) -> str:
            name = found["name"] or found["direct"]
            start = bases[found["base"]] if found["base"] else self._owners.index(owner) + 1
            base, opening = self._owner_of(name, self._owners[start:]), "(" * bool(found["base"])
            new_name = f"_{(base or Agent).__name__}_{name.strip('_')}"
            if base is not None and new_name not in self.texts:
                self._copy(name, base, new_name)
            elif base is None and name in INHERITED and (self._has_fields or name[0] != "_"):
                copy = inherited(name, self._has_fields)
                self.texts[new_name] = copy.replace(f"def {name}", f"def {new_name}")
            elif base is None and name != "__init__":
                return f"super().{name}{opening}"
            return f"{receiver}.{new_name}{opening}"

        through_super = r"\bsuper\((?:\w+, \w+)?\)\.(?P<name>\w+)"
        by_name = rf"\b(?:recurgent\.)?(?P<base>{'|'.join(bases)})\.(?P<direct>\w+)\(\s*self\b,? ?"
        text = re.sub(f"{through_super}|{by_name}", replacement, text)
        return _without_settings(text) if "._Agent_init(" in text else text


def _without_settings(text: str) -> str:
    """An `__init__` without its call of Agent's, whose settings the export has already."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        for steps in (value for value in vars(node).values() if isinstance(value, list) and value):
            kept = [step for step in steps if not _sets_up_agent(step)]
            steps[:] = kept or [ast.Pass()]
    return ast.unparse(tree)


def _sets_up_agent(step: Any) -> bool:
    return isinstance(step, ast.Expr) and ast.unparse(step).startswith("self._Agent_init(")


def _has_source(function: Any) -> bool:
    try:
        return inspect.isfunction(function) and bool(source_of(function))
    except OSError:
        return False


def _is_written_in(kind: type, member: Any) -> bool:
    """Whether the class's author wrote this method, and not Python or a decorator."""
    return (
        inspect.isfunction(member)
        and member.__qualname__.startswith(f"{kind.__qualname__}.")
        and not inspect.unwrap(member).__code__.co_filename.startswith("<")
        and not member.__name__.startswith("__annotate")
    )
