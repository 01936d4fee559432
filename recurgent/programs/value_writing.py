"""Spells wire trees as the Python that `value_reading` reads."""

from __future__ import annotations

import base64
import datetime as dt
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from ..sandbox.shared.forms import FACTORIES
from ..sandbox.shared.wire import Tree
from . import class_text, layout
from .class_text import REQUIRED, Definition, is_name
from .layout import Piece, bracketed
from .standard_values import MODULES

# Python's parser takes 200 brackets inside one another, and a level here opens up to three.
_DEPTH_LIMIT = 30
_UTC = [{"$": "timedelta", "v": [0, 0, 0]}]


class Writer:
    """Spells the values of one text, and collects the definitions that the text must start with."""

    def __init__(self, declared: Mapping[str, Definition], may_define: bool) -> None:
        self._declared, self._may_define = declared, may_define
        self._met: dict[str, Definition] = {}
        self.defined: dict[str, Definition] = {}
        self._depth = 0

    @property
    def hides_standard_names(self) -> bool:
        """Whether a class such as `Path` was defined, which changes how pathlib's is spelled."""
        return not MODULES.keys().isdisjoint(self.defined)

    def definitions(self) -> list[str]:
        return [class_text.write(kind, _body(kind)) for kind in self.defined.values()]

    def piece(self, tree: Tree) -> Piece:
        if isinstance(tree, str):
            return layout.text(tree)
        if isinstance(tree, float) and not math.isfinite(tree):
            return self._call("float", str(tree))
        if not isinstance(tree, list | dict):
            return Piece(repr(tree))
        if self._depth >= _DEPTH_LIMIT:
            return self._escape(tree)
        self._depth += 1
        try:
            if isinstance(tree, list):
                return bracketed("[", map(self.piece, tree), "]")
            if "$" not in tree:
                return self._entries("{", tree.items(), "}")
            return self._tagged(tree["$"], tree["v"]) or self._escape(tree)
        finally:
            self._depth -= 1

    def arguments(self, args: Iterable[Tree], kwargs: Iterable[tuple[str, Tree]]) -> list[Piece]:
        return [*map(self.piece, args)] + [
            self.piece(item).after(f"{key}=")
            if is_name(key)
            else self._entries("**{", [(key, item)], "}")
            for key, item in kwargs
        ]

    def _name(self, name: str) -> str:
        is_hidden = name in self._declared or name in self.defined
        return f"{MODULES[name]}.{name}" if is_hidden else name

    def _call(self, name: str, *args: Tree, **kwargs: Tree) -> Piece:
        # A date or a decimal stays on one line, and is no level of its own.
        depth, self._depth = self._depth, 0
        arguments = self.arguments(args, kwargs.items())
        self._depth = depth
        return Piece(bracketed(f"{self._name(name)}(", arguments, ")").line)

    def _entries(self, opening: str, pairs: Iterable[Any], closing: str) -> Piece:
        items = (self.piece(item).after(f"{self.piece(key).line}: ") for key, item in pairs)
        return bracketed(opening, items, closing)

    def _escape(self, tree: Tree) -> Piece:
        data = unmarked(tree)
        if self._depth + _nesting(data) > 2 * _DEPTH_LIMIT:
            return self._call("wire", json.dumps(data, ensure_ascii=False))
        return bracketed(f"{self._name('wire')}(", [self._data(data)], ")")

    def _data(self, data: Any) -> Piece:
        if isinstance(data, dict):
            return bracketed("{", (self._data(v).after(f"{k!r}: ") for k, v in data.items()), "}")
        is_list = isinstance(data, list)
        return bracketed("[", map(self._data, data), "]") if is_list else self.piece(data)

    def _tagged(self, tag: str, payload: Tree) -> Piece | None:
        name = self._name
        match tag, payload:
            case "int", _:
                return Piece(payload)
            case "tuple", _:
                piece = bracketed("(", map(self.piece, payload), ")")
                return piece._replace(line=f"{piece.line[:-1]},)") if len(payload) == 1 else piece
            case "set" | "frozenset", []:
                return self._call(tag)
            case "set", _:
                return bracketed("{", map(self.piece, payload), "}")
            case "frozenset", _:
                return bracketed(f"{name(tag)}({{", map(self.piece, payload), "})")
            case "dict", _:
                return self._entries("{", payload, "}")
            case "ordereddict" | "counter", _:
                kind = name("Counter" if tag == "counter" else "OrderedDict")
                return self._entries(f"{kind}({{", payload, "})")
            case "defaultdict", [[constant], pairs]:
                factory = f"lambda: {self.piece(constant).line}"
                return self._entries(f"{name(tag)}({factory}, {{", pairs, "})")
            case "defaultdict", [factory, pairs] if factory is None or factory in FACTORIES:
                return self._entries(f"{name(tag)}({factory and name(factory)}, {{", pairs, "})")
            case "deque", [items, limit]:
                closing = "])" if limit is None else f"], maxlen={limit})"
                return bracketed(f"{name(tag)}([", map(self.piece, items), closing)
            case "namespace", _ if all(isinstance(key, str) for key, _ in _pairs(payload)):
                fields = self.arguments((), _pairs(payload))
                return bracketed(f"{name('SimpleNamespace')}(", fields, ")")
            case "bytes", _:
                return layout.text(base64.b64decode(payload))
            case "bytearray", _:
                return self._call(tag, {"$": "bytes", "v": payload})
            case "range", [*terms] if all(type(term) is int for term in terms):
                return self._call(tag, *(terms[:2] if terms[2] == 1 else terms))
            case "timezone", _ if payload == _UTC:
                return Piece(f"{name(tag)}.utc")
            case "complex" | "timezone" | "fraction", _:
                return self._call("Fraction" if tag == "fraction" else tag, *payload)
            case "path", _:
                return self._call("Path", payload)
            case "decimal" | "uuid" | "zoneinfo", _:
                kind = {"decimal": "Decimal", "uuid": "UUID", "zoneinfo": "ZoneInfo"}[tag]
                return self._call(kind, payload)
            case "date", _:
                return self._call(tag, *dt.date.fromisoformat(payload).timetuple()[:3])
            case "datetime" | "time", [text, zone, fold]:
                options = {key: item for key, item in (("tzinfo", zone), ("fold", fold)) if item}
                return self._call(tag, *_clock(tag, text), **options)
            case "timedelta", _:
                return self._call(tag, **_units(dt.timedelta(*payload)))
            case "enum", [["class", kind, family, members], value]:
                return self._enum(Definition(kind, family, dict(members)), value)
            case "record", [kind, family, fields, *extra]:
                return self._record(
                    Definition(kind, family, dict.fromkeys(fields, REQUIRED)), fields, extra
                )
        return None

    def _may_name(self, kind: Definition) -> bool:
        """Whether the class's name can stand for it, if need be by a definition in the text."""
        declared, met = self._declared.get(kind.name), self._met.get(kind.name)
        if not kind.can_be_written or kind.name in MODULES.values():
            return False
        if declared and (declared.is_enum != kind.is_enum or declared.base == "dict"):
            return False
        if met and declared and declared.family in (met.family, kind.family):
            # A declaration leaves out a family's traits, so the tree that has them knows better.
            family = kind.family if met.family == declared.family else met.family
            met, kind = met._replace(family=family), kind._replace(family=family)
        if met:
            if met.family != kind.family or _contradict(met.members, kind.members):
                return False
            # The log gives only those members of a large enum that a call has used.
            kind = kind._replace(members=met.members | kind.members) if kind.is_enum else kind
        if declared and not (kind.is_enum and _contradict(declared.members, kind.members)):
            definition = kind._replace(members={}) if declared.family != kind.family else None
        elif (
            kind.family == "record"
            and class_text.looks_like_class(kind.name)
            and kind.name not in MODULES
        ):
            definition = None
        elif self._may_define and (not met or kind.is_enum or [*met.members] == [*kind.members]):
            definition = kind
        else:
            return False
        self._met[kind.name] = kind
        if definition and self._may_define:
            self.defined[kind.name] = definition
        return True

    def _enum(self, kind: Definition, value: Tree) -> Piece | None:
        names = [key for key, item in kind.members.items() if _same(item, value)][:1]
        if not names and kind.base == "flagenum" and type(value) is int:
            bits = {item: key for key, item in kind.members.items() if type(item) is int}
            parts = [bit for bit in bits if bit > 0 and bit.bit_count() == 1 and bit & value]
            names = [bits[bit] for bit in parts] if sum(parts) == value else []
        is_called = self._may_define and kind.base == "flagenum" and type(value) is int
        if not ((names or is_called) and self._may_name(kind)):
            return None
        return Piece(" | ".join(f"{kind.name}.{key}" for key in names) or f"{kind.name}({value})")

    def _record(self, kind: Definition, fields: Tree, extra: list[Tree]) -> Piece | None:
        pairs = _pairs(extra[0]) if extra else []
        if not (all(isinstance(key, str) for key, _ in pairs) and self._may_name(kind)):
            return None
        extras = [self._entries("**{", pairs, "}")] if pairs else []
        return bracketed(f"{kind.name}(", self.arguments((), fields.items()) + extras, ")")


def _body(kind: Definition) -> list[str]:
    if not kind.is_enum:
        return [f"{field}: Any" for field in kind.members]
    piece = Writer({}, may_define=False).piece
    return [f"{key} = {piece(value).line}" for key, value in kind.members.items()]


def _same(this: Tree, that: Tree) -> bool:
    """Equality that tells 1 from 1.0 and from True, and takes one NaN for another."""
    return this is that or repr(this) == repr(that)


def _contradict(known: dict[str, Tree], members: dict[str, Tree]) -> bool:
    """Whether a member has another value in `known`, which includes one that is UNKNOWN."""
    return not all(_same(known.get(key, value), value) for key, value in members.items())


def _pairs(tree: Tree) -> list[Any]:
    return [*(tree["v"] if "$" in tree else tree.items())]


def unmarked(tree: Tree) -> Tree:
    """A copy whose records do not say that they have been built."""

    def bare(part: dict[str, Tree]) -> Tree:
        is_record = part.get("$") == "record" and "v" in part
        return {"$": "record", "v": part["v"]} if is_record else part

    return json.loads(json.dumps(tree, ensure_ascii=False), object_hook=bare)


def _nesting(data: Any) -> int:
    depth, level = 0, [data]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [
            item for each in level for item in (each.values() if isinstance(each, dict) else each)
        ]
    return depth


def _clock(tag: str, text: str) -> list[int]:
    value = dt.datetime.fromisoformat(text if tag == "datetime" else f"2000-01-01T{text}")
    numbers = [*value.timetuple()[:6], value.microsecond]
    while len(numbers) > 5 and not numbers[-1]:
        numbers.pop()
    return numbers if tag == "datetime" else numbers[3:]


def _units(span: dt.timedelta) -> dict[str, int]:
    """The span in the units that people use, so that five hours ago is not a day ago plus 19."""
    total = span // dt.timedelta(microseconds=1)
    rest, units = abs(total), {}
    for unit in ("days", "hours", "minutes", "seconds", "microseconds"):
        count, rest = divmod(rest, dt.timedelta(**{unit: 1}) // dt.timedelta(microseconds=1))
        units[unit] = count if total > 0 else -count
    return {unit: count for unit, count in units.items() if count} or {"seconds": 0}
