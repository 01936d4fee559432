"""Makes wire trees of parsed Python. It calls no function but those of `standard_values`."""

from __future__ import annotations

import ast
import contextlib
import functools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..sandbox.shared.forms import FACTORIES
from ..sandbox.shared.wire import Codec, Tree, tagged
from ..signatures.previews import cut
from ..storage.redaction import MASK
from . import class_text, statements
from .class_text import REQUIRED, UNKNOWN, Definition
from .standard_values import CONSTANTS, MODULES, SCALARS
from .value_trees import as_dict, as_set, items_of, marked, pairs_of, tag_of

#: A member of an enum carries its whole class, so a short text could stand for a huge tree.
GROWTH_LIMIT = 64_000_000
#: What `wire(...)` holds is checked by building it, which is slow.
ESCAPE_LIMIT = 1_000_000

_codec = Codec()


class _Expansion(NamedTuple):
    """What each use of a class adds to a tree."""

    spec: Tree
    #: The `repr` of each member's value.
    values: set[str]
    size: int


class Reader:
    """Reads the values of one text. Its methods raise ValueError for what is no value."""

    def __init__(self, declared: Mapping[str, Definition]) -> None:
        self._declared = declared
        #: The declared classes, and over them those of the text, as far as the former allow.
        self._known = {**declared}
        self._expansions: dict[str, _Expansion] = {}
        self._growth = self._escaped = 0
        #: Why the values that were read do not fit the declared classes. Their trees are void.
        self.unfit: list[str] = []
        #: The line of the node that was read last, counted from 0 in its statement.
        self.line = 0

    def define(self, own: Definition) -> None:
        """From here on the class is as the text defines it, but has the declared members."""
        if declared := self._declared.get(own.name):
            if declared.is_enum != own.is_enum or declared.base == "dict":
                return
            self._grow(len(declared.members) * 10)
            members = declared.members
            if own.is_enum:
                members = {key: own.members.get(key, value) for key, value in members.items()}
            own = own._replace(members=members)
        self._known[own.name] = own
        self._expansions.pop(own.name, None)

    def defined_value(self, node: ast.expr) -> Tree:
        """A member's value or a field's default in the text. It cannot name another class."""
        known, unfit, self._known, self.unfit = self._known, self.unfit, {}, []
        try:
            tree = UNKNOWN if getattr(node, "value", None) is Ellipsis else self.tree(node)
            return UNKNOWN if self.unfit else tree
        finally:
            self._known, self.unfit = known, unfit

    def declared_value(self, node: ast.expr) -> Tree:
        """The same in a declaration, where it is UNKNOWN unless its `repr` tells all."""
        self.unfit = []
        with contextlib.suppress(ValueError):
            tree = self.tree(node)
            # A secret has been masked there, and a record may have left a field out.
            if not (self.unfit or any(mark in repr(tree) for mark in (MASK, "'mark': -1"))):
                return tree
        return UNKNOWN

    def tree(self, node: ast.expr) -> Tree:
        self.line = node.lineno - 1
        match node:
            case ast.Constant(value) if value is not Ellipsis:
                return _codec.pack(value)
            case ast.List(items):
                return [*map(self.tree, items)]
            case ast.Tuple(items):
                return tagged("tuple", [*map(self.tree, items)])
            case ast.Set(items):
                return as_set("set", [*map(self.tree, items)])
            case ast.Dict(keys, values) if all(keys):
                pairs = zip(keys, values, strict=True)
                return as_dict([[self.tree(key), self.tree(item)] for key, item in pairs if key])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                number = self._number(operand)
                return _codec.pack(-number if isinstance(sign, ast.USub) else number)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, ast.Constant(complex() as part)):
                imaginary = part.imag if isinstance(sign, ast.Add) else -part.imag
                return self._scalar("complex", [_codec.pack(self._number(left)), imaginary], {})
            case ast.BinOp(left, ast.BitOr(), right):
                return self._flags([self.tree(left), self.tree(right)])
            case ast.Name() | ast.Attribute() if self._standard(node) in CONSTANTS:
                return CONSTANTS[self._standard(node)]
            case ast.Attribute(ast.Name(name), member) if self._is_class(name):
                return self._member(name, member)
            case ast.Call(
                ast.Name(statements.PRINTED_MEMBER),
                [ast.Name(name), ast.Constant(str(names)), value],
            ):
                if not names:
                    return self._enum(name, self.tree(value), is_flag=True)
                members = [self._member(name, member) for member in names.split("|")]
                return self._flags(members) if len(members) > 1 else members[0]
            case ast.Call(function) if self._standard(function):
                return self._standard_call(self._standard(function), node)
            case ast.Call(ast.Name(name)) if self._is_class(name):
                return self._record(name, node)
        raise _not_a_value(node)

    def keywords(self, nodes: list[ast.keyword]) -> dict[str, Tree]:
        found: dict[str, Tree] = {}
        for node in nodes:
            tree = self.tree(node.value)
            if not (node.arg or isinstance(node.value, ast.Dict)):
                raise ValueError("a dict belongs after `**`")
            for key, item in [[node.arg, tree]] if node.arg else pairs_of(tree):
                if not isinstance(key, str) or key in found:
                    raise ValueError(f"the keyword {key!r:.60} is repeated, or is no text")
                found[key] = item
        return found

    def _is_class(self, name: str) -> bool:
        return name in self._known or (class_text.looks_like_class(name) and name not in MODULES)

    def _standard(self, node: ast.expr) -> str:
        """The standard name that `node` spells, without its module, or else an empty text."""
        words: list[str] = []
        while isinstance(node, ast.Attribute) and len(words) < 2:
            words, node = [node.attr, *words], node.value
        if not isinstance(node, ast.Name) or node.id in self._known:
            return ""
        if words and {"dt": "datetime"}.get(node.id, node.id) == MODULES.get(words[0]):
            return ".".join(words)
        return ".".join([node.id, *words]) if node.id in MODULES else ""

    def _number(self, node: ast.expr) -> Any:
        tree = self.tree(node)
        if type(tree) not in (int, float) and tag_of(tree) not in ("int", "complex"):
            raise ValueError("only a number may have a sign")
        return _codec.unpack(tree)

    def _standard_call(self, name: str, node: ast.Call) -> Tree:
        if name == "defaultdict" and node.args:
            entries = self._standard_call("dict", ast.Call(node.func, node.args[1:], node.keywords))
            return tagged(name, [self._factory(node.args[0]), pairs_of(entries)])
        args, kwargs = [*map(self.tree, node.args)], self.keywords(node.keywords)
        if name in SCALARS:
            return self._scalar(name, args, kwargs)
        if args and isinstance(node.args[0], ast.Call):  # Each level would go through it again.
            raise _not_a_value(node)
        first = args[0] if args else []
        match name, len(args), [*kwargs]:
            case "wire", 1, []:
                return self._escape(first)
            case "set" | "frozenset", 0 | 1, []:
                return as_set(name, items_of(first))
            case "list" | "tuple", 0 | 1, []:
                return items_of(first) if name == "list" else tagged(name, items_of(first))
            case ("deque", 0 | 1, [] | ["maxlen"]) | ("deque", 2, []):
                limit = args[1] if len(args) == 2 else kwargs.get("maxlen")
                if limit is None or (type(limit) is int and len(items_of(first)) <= limit < 2**63):
                    return tagged(name, [items_of(first), limit])
            case "SimpleNamespace" | "namespace", 0, _:
                return tagged("namespace", as_dict([[*pair] for pair in kwargs.items()]))
            case "dict" | "OrderedDict" | "Counter", 0 | 1, _:
                entries = as_dict(pairs_of(first) + [[*pair] for pair in kwargs.items()])
                return entries if name == "dict" else tagged(name.lower(), pairs_of(entries))
        raise _not_a_value(node)

    def _scalar(self, name: str, args: list[Tree], kwargs: dict[str, Tree]) -> Tree:
        parts = (None, "int", "bytes", "timedelta", "timezone", "zoneinfo")
        try:
            if not all(tag_of(tree) in parts for tree in (*args, *kwargs.values())):
                raise ValueError("it takes plain numbers and texts")
            keywords = {key: _codec.unpack(tree) for key, tree in kwargs.items()}
            return _codec.pack(SCALARS[name](*map(_codec.unpack, args), **keywords))
        except Exception as error:
            raise ValueError(f"this is no {name}: {cut(str(error), 200)}") from None

    def _factory(self, node: ast.expr) -> Tree:
        match node:
            case ast.Constant(None):
                return None
            case ast.Lambda(ast.arguments([], [], None, [], [], None, []), body):
                return [self.tree(body)]
        if (name := self._standard(node)) in FACTORIES:
            return name
        raise _not_a_value(node)

    def _escape(self, written: Tree) -> Tree:
        """The tree that is written as JSON data, or as JSON text if it is nested deeply."""
        text = (
            written if isinstance(written, str) else json.dumps(_data(written), ensure_ascii=False)
        )
        self._escaped += len(text)
        if self._escaped > ESCAPE_LIMIT:
            raise ValueError(f"wire(...) may hold {ESCAPE_LIMIT:,} characters in all")
        tree = json.loads(text, object_hook=marked)
        Codec().unpack(tree)
        return tree

    def _grow(self, size: int) -> None:
        self._growth += size
        if self._growth > GROWTH_LIMIT:
            raise ValueError(
                f"with their classes, the values take over {GROWTH_LIMIT:,} characters"
            )

    def _misfit(self, cause: str) -> Tree:
        self.unfit.append(cut(cause, 300))
        return UNKNOWN

    def _member(self, name: str, member: str) -> Tree:
        kind = self._known.get(name)
        if not (kind and kind.is_enum):
            return self._misfit(f"no enum {name} is declared")
        if member not in kind.members:
            return self._misfit(f"{name} has no member {member}")
        if kind.members[member] is UNKNOWN:
            return self._misfit(f"the value of {name}.{member} is not known")
        return tagged("enum", [self._expanded(kind).spec, kind.members[member]])

    def _expanded(self, kind: Definition) -> _Expansion:
        if kind.name not in self._expansions:
            members = [[key, value] for key, value in kind.members.items() if value is not UNKNOWN]
            spec = ["class", kind.name, kind.family, members]
            values = {repr(value) for _, value in members}
            size = len(repr(spec)) + len(kind.members)
            self._expansions[kind.name] = _Expansion(spec, values, size)
        self._grow(self._expansions[kind.name].size)
        return self._expansions[kind.name]

    def _enum(self, name: str, value: Tree, is_flag: bool = False) -> Tree:
        kind = self._known.get(name)
        if not (kind and kind.is_enum):
            return self._misfit(f"no enum {name} is declared")
        spec, values, _ = self._expanded(kind)
        if repr(value) in values:
            return tagged("enum", [spec, value])
        if type(value) is not int or not (is_flag or kind.base == "flagenum"):
            return self._misfit(f"{name} has no member with the value {value!r}")
        # A declaration calls a flag an Enum or an IntEnum.
        family = {"enum": "flagenum named", "intenum": "flagenum"}.get(kind.family, kind.family)
        return tagged("enum", [["class", name, family, spec[3]], value])

    def _flags(self, members: list[Tree]) -> Tree:
        if any(member is UNKNOWN for member in members):
            return UNKNOWN
        names, bits = set(), 0
        for member in members:
            match member:
                case {"$": "enum", "v": [[_, name, _, _], int(value)]}:
                    names.add(name)
                    bits |= value
                case _:
                    names.add(None)
        if len(names) > 1 or None in names:
            raise ValueError("`|` joins only the members of one flag")
        return self._enum(names.pop(), bits, is_flag=True)

    def _record(self, name: str, node: ast.Call) -> Tree:
        kind, args = self._known.get(name), [*map(self.tree, node.args)]
        fields = self.keywords([each for each in node.keywords if each.arg])
        extra = self.keywords([each for each in node.keywords if not each.arg])
        if kind is None:
            if args:
                return self._misfit(f"no class {name} is declared, so its fields need their names")
        elif kind.is_enum:
            if len(args) != 1 or node.keywords:
                return self._misfit(f"{name} is an enum, and has no fields")
            return self._enum(name, args[0])
        else:
            placed = dict(zip(kind.members, args, strict=False))
            if twice := [key for key in fields if key in placed]:
                raise ValueError(f"the field {twice[0]} of {name} is given twice")
            fields = placed | fields
            if len(args) > len(placed):
                return self._misfit(f"{name} has only {len(placed)} fields")
            if gone := [key for key in fields if key not in kind.members]:
                return self._misfit(f"{name} has no field {gone[0]}")
            if kind.base == "dict":
                return as_dict([[*pair] for pair in (fields | extra).items()])
            self._expanded(kind)
            fields = {key: v for key, v in (kind.members | fields).items() if v is not UNKNOWN}
            if lacking := [key for key, item in fields.items() if item is REQUIRED]:
                return self._misfit(f"{name} lacks its required field {lacking[0]}")
        payload = [name, kind.family if kind else "record", fields]
        extras = [as_dict([[*pair] for pair in extra.items()])] if extra else []
        return marked(tagged("record", payload + extras))


@functools.lru_cache(maxsize=256)
def declared(classes: tuple[str, ...]) -> Mapping[str, Definition]:
    """What the texts of `outlines.definition` say. One that is not Python says nothing."""
    found: dict[str, Definition] = {}
    reader = Reader({})
    for text in classes:
        with contextlib.suppress(ValueError, RecursionError):
            node = statements.parse(text)
            if isinstance(node, ast.ClassDef) and node.name not in (*found, *MODULES.values()):
                found[node.name] = class_text.read(node, reader.declared_value)
                reader.define(found[node.name])
    return found


def _not_a_value(node: ast.expr) -> ValueError:
    shown = "this"
    with contextlib.suppress(RecursionError, ValueError):
        shown = f"`{cut(ast.unparse(node), 60)}`"
    return ValueError(f"{shown} is not a value. Nothing here is run, so write the value out")


def _data(tree: Tree) -> Any:
    if tag_of(tree) == "dict" and all(isinstance(key, str) for key, _ in pairs_of(tree)):
        return {key: _data(item) for key, item in pairs_of(tree)}
    if isinstance(tree, dict) or tree is UNKNOWN:
        raise ValueError("wire(...) takes JSON data")
    return [*map(_data, tree)] if isinstance(tree, list) else tree
