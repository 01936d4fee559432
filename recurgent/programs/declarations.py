"""How a method's declaration has changed since its program was written."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import json
import re
from typing import Any

from ..errors import InvalidCodeError
from ..sandbox.shared import syntax
from ..storage.redaction import MASK
from . import value_text
from .origins import Origin
from .program import Program, signature_of
from .records import Key, Terms

_OPENING = ':\n    """'
# An example runs from its prompt to the next blank line.
_EXAMPLES = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", re.MULTILINE)


def is_earlier(old: Key, owner: dict[str, Any], new: Key, origin: Origin | None) -> bool:
    """Whether `old` is what `new` was before a change, and not one that lives beside it."""
    before, now = json.loads(old.contract), json.loads(new.contract)
    if old.method != new.method or any(
        before.get(n) != now.get(n) for n in ("purpose", "deliverable")
    ):
        return False
    is_plain = not owner and "header" not in before
    if origin is None or is_plain:
        return origin is None and is_plain and old[:4] == new[:4]
    has_same_calls = old[2:4] == new[2:4] or origin.has_one_shape
    is_alike = "header" in before and before == now
    return has_same_calls and origin.is_owner(owner, old.role == new.role, is_alike)


@functools.lru_cache(maxsize=1024)
def without_examples(key: Key) -> Key:
    """The key without the examples in its docstring, which a program can be tried against."""
    contract = json.loads(key.contract)
    line, opening, doc = contract.get("header", "").partition(_OPENING)
    doc = _EXAMPLES.sub(lambda found: found[0] * ("+SKIP" in found[0]), doc.removesuffix('"""'))
    lines = [
        line if opening else line.removesuffix(":"),
        *filter(None, map(str.strip, doc.split("\n"))),
    ]
    return key._replace(contract=json.dumps(contract | {"header": lines}, sort_keys=True))


def difference(old: list[str], new: list[str]) -> str:
    """The lines that differ, with a few around them, marked as in a diff."""
    import difflib

    lines = difflib.unified_diff("\n".join(old).splitlines(), "\n".join(new).splitlines(), n=2)
    return "\n".join("..." if line.startswith("@@") else line for line in [*lines][3:])


def parts(terms: Terms) -> list[str]:
    contract = terms.contract
    return [terms.role, *contract.get("classes", ()), contract.get("header", "")]


def def_line(contract: dict[str, Any]) -> ast.FunctionDef | None:
    """The first line of a declared method, parsed. None if it has none that is Python."""
    with contextlib.suppress(SyntaxError, ValueError):
        match syntax.parse(contract.get("header", "").partition("\n")[0] + " ...").body:
            case [ast.FunctionDef() as function]:
                return function
    return None


def classes(key: Key) -> list[str]:
    return list(json.loads(key.contract).get("classes", ()))


@functools.lru_cache(maxsize=256)
def signature(key: Key) -> inspect.Signature | None:
    """The declared parameters, with their defaults as wire trees."""

    def default(node: ast.expr) -> Any:
        with contextlib.suppress(ValueError):
            if MASK not in (source := ast.unparse(node)):
                return value_text.tree(source, classes(key))
        return ...

    function = def_line(json.loads(key.contract))
    with contextlib.suppress(ValueError):
        return signature_of(function, default) if function else None
    return None


def require_fit(program: Program, key: Key) -> None:
    """Raise InvalidCodeError unless the program takes a call's arguments as they are declared."""
    places = program.places((key.positional, key.keywords))
    parameters = found.parameters.values() if (found := signature(key)) else ()
    declared = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    taken = {name: slot for slot, (name, inner) in places.items() if inner is None}
    # Arguments are passed by position, so a declared name in another place gets another's value.
    for index, name in enumerate(declared):
        if taken.get(name, index) != index:
            raise InvalidCodeError(
                f"Its parameters must be in the declared order: {', '.join(declared)}."
            )
