"""What the text of a declaration says about its types, where its class is not at hand."""

from __future__ import annotations

import ast
import contextlib
import re
from typing import Any

from ..programs import value_reading, value_text
from ..programs.class_text import REQUIRED, UNKNOWN
from ..programs.declarations import def_line
from ..programs.program import signature_of
from ..sandbox.shared.wire import Codec, Tree

_JSON_TYPES = re.compile(r"(?:list\[|dict\[str, |str\b|int\b|float\b|bool\b|None\b|[] |])++")


class StoredTypes:
    """The types of one method, from the terms of its contract."""

    def __init__(self, contract: dict[str, Any]) -> None:
        self.classes: list[str] = contract.get("classes", [])
        self._function = def_line(contract)

    def returns(self, codec: Codec) -> Any:
        """The return type, as far as it can be told. The fields of a record may hold anything."""
        with contextlib.suppress(ValueError, TypeError):
            if self._function and self._function.returns:
                return codec.classes.unpack(self._type(self._function.returns))
        return Any

    def slots_with_json_types(self, count: int, keywords: list[str]) -> set[int | str]:
        """The arguments whose annotations make lists of all sequences, and take no records."""
        if self._function is None:
            return set()
        parameters = [node for node in ast.walk(self._function.args) if isinstance(node, ast.arg)]
        with contextlib.suppress(TypeError):
            bound = signature_of(self._function).bind(*range(count), **{k: k for k in keywords})
            taken = (
                bound.arguments.get(each.arg, ())
                for each in parameters
                if each.annotation and _JSON_TYPES.fullmatch(ast.unparse(each.annotation))
            )
            return {s for it in taken for s in ([it] if isinstance(it, int | str) else it)}
        return set()

    def _type(self, node: ast.expr) -> Tree:
        """The annotation in the form of `shared.classes`, which takes an unknown name for Any."""
        match node:
            case ast.Constant(value):
                return "..." if value is Ellipsis else "NoneType"
            case ast.BinOp(left, ast.BitOr(), right):
                return ["generic", "union", [self._type(left), self._type(right)]]
            case ast.Subscript(ast.Name("Literal"), values):
                return [
                    "literal",
                    value_text.tree(f"[{ast.unparse(values).strip('()')}]", self.classes),
                ]
            case ast.Subscript(head, inner):
                arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                return ["generic", self._type(head), [*map(self._type, arguments)]]
            case ast.Name(name):
                kind = value_reading.declared(tuple(self.classes)).get(name)
                if kind is None:
                    return name
                if kind.is_enum and UNKNOWN not in kind.members.values():
                    return kind.spec
                # A TypedDict's keys may be optional, and a root model is written as its one field.
                if not (kind.is_enum or kind.base == "dict" or "root" in kind.members):
                    fields = [
                        [key, "Any", *([] if default is REQUIRED else [[None]])]
                        for key, default in kind.members.items()
                    ]
                    return ["class", name, kind.family, fields]
        return "Any"
