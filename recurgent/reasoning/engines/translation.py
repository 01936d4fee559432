"""Formulas as z3 terms, and z3's models as plain data."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

import z3

from ...errors import UsageError
from . import functions
from .formulas import NUMERAL, Node

Domain = Literal["integer", "real", "boolean"]

_FACTS_SHOWN = 200
_DEGREE_LIMIT = 100
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONNECTIVES = {"∧": z3.And, "∨": z3.Or, "¬": z3.Not, "→": z3.Implies, "⊕": z3.Xor}
_CONNECTIVES["↔"] = operator.eq


class Translation:
    """The z3 terms of one problem. With `domains`, every name must be declared there.

    Without, things are real numbers if any formula does arithmetic, and just things if none does.
    """

    def __init__(self, formulas: Sequence[Node], domains: Mapping[str, Domain] | None) -> None:
        # It has its own context, because z3's default one is not safe between threads.
        self.context, self._domains = z3.Context(), domains
        self._is_numeric = domains is not None or any(map(_does_arithmetic, formulas))
        self._things = (
            z3.RealSort(self.context) if self._is_numeric else z3.DeclareSort("thing", self.context)
        )
        self._symbols: dict[tuple[str, int, bool], Any] = {}
        #: What must hold for the terms of the current comparison to have values.
        self._conditions: list[Any] = []

    def formula(self, node: Node, bound: Mapping[str, Any] = {}) -> Any:
        kind, parts = node.kind, node.parts
        if kind == "name":
            return self._applied(node, bound, is_formula=True)
        if kind in ("⊤", "⊥"):
            return z3.BoolVal(kind == "⊤", self.context)
        if kind in ("∀", "∃"):
            variable = z3.FreshConst(self._things)
            body = self.formula(parts[0], {**bound, node.name: variable})
            return (z3.ForAll if kind == "∀" else z3.Exists)([variable], body)
        if kind in _CONNECTIVES or kind == "()":
            inner = [self.formula(part, bound) for part in parts]
            return inner[0] if kind == "()" else _CONNECTIVES[kind](*inner)
        if kind not in (*_ORDER, "=", "!="):
            raise UsageError(f"`{node}` is a number, where something true or false is needed.")
        side = self.formula if any(map(self._is_formula, parts)) else self._term
        self._conditions = []
        sides = [side(part, bound) for part in parts]
        comparison = (_ORDER | {"=": operator.eq, "!=": operator.ne})[kind]
        if kind in _ORDER and z3.is_bool(sides[0]):
            raise UsageError(f"`{node}` orders truth values.")
        # To z3, 1 / 0 and sqrt(-1) may be any number. Here they make their comparison false.
        defined, self._conditions = self._conditions, []
        return z3.And(comparison(*sides), *defined) if defined else comparison(*sides)

    def describe(self, model: Any) -> dict[str, Any]:
        """The value of each name, and of each predicate and function for each thing."""
        constants = {
            name: model.eval(symbol(), model_completion=True)
            for (name, arity, is_formula), symbol in self._symbols.items()
            if not (arity or is_formula)
        }
        labels = {value.sexpr(): name for name, value in reversed(constants.items())}
        things = dict(constants)
        if not self._is_numeric:
            for number, thing in enumerate(model.get_universe(self._things) or (), 1):
                if thing.sexpr() not in labels:
                    things[labels.setdefault(thing.sexpr(), f"#{number}")] = thing

        def plain(term: Any) -> Any:
            value = model.eval(term, model_completion=True)
            if z3.is_bool(value):
                return z3.is_true(value)
            return _number(value) if self._is_numeric else labels.get(value.sexpr(), "#0")

        facts: dict[str, Any] = {}
        for (name, arity, _), symbol in self._symbols.items():
            room = max(_FACTS_SHOWN - len(facts), 0) if arity else 1
            for names in itertools.islice(itertools.product(things, repeat=arity), room):
                arguments = [_as_real(things[each]) for each in names]
                facts[f"{name}({', '.join(names)})" if names else name] = plain(symbol(*arguments))
        return {key: value for key, value in facts.items() if value != key}

    def _is_formula(self, node: Node) -> bool:
        if node.kind == "name":
            return (self._domains or {}).get(node.name) == "boolean"
        return node.kind not in (*functions.OPERATORS, "^")

    def _term(self, node: Node, bound: Mapping[str, Any]) -> Any:
        if node.kind == "name":
            return _as_real(self._applied(node, bound, is_formula=False))
        if self._is_formula(node):
            raise UsageError(f"`{node}` is true or false, where a thing or a number is needed.")
        if node.kind == "^":
            if _degree(node) > _DEGREE_LIMIT:
                raise UsageError(f"Powers of powers may reach an exponent of {_DEGREE_LIMIT}.")
            return z3.Product([self._term(node.parts[0], bound)] * int(node.parts[1].name))
        return self._computed(node.kind, [self._term(part, bound) for part in node.parts])

    def _computed(self, function: str, numbers: list[Any]) -> Any:
        value, conditions = functions.applied(function, numbers)
        self._conditions += conditions
        return value

    def _applied(self, node: Node, bound: Mapping[str, Any], is_formula: bool) -> Any:
        name, arity = node.name, len(node.parts)
        is_number = self._is_numeric and NUMERAL.fullmatch(name)
        if not arity and (name in bound or is_number):
            if is_formula:
                raise UsageError(f"`{name}` stands where something true or false is needed.")
            return bound[name] if name in bound else z3.RealVal(Fraction(name), self.context)
        if self._is_numeric and name[0].isdigit() and not is_formula:
            raise UsageError(f"`{name}` is not a number. For a product, write it as in `2 * x`.")
        arguments = [self._term(part, bound) for part in node.parts]
        if self._is_numeric and not is_formula and functions.is_known(name, arity):
            return self._computed(name, arguments)
        if (name, arity, is_formula) not in self._symbols:
            sorts = [*[self._things] * arity, self._sort(name, is_formula)]
            self._symbols[name, arity, is_formula] = z3.Function(f"s{len(self._symbols)}", *sorts)
        return self._symbols[name, arity, is_formula](*arguments)

    def _sort(self, name: str, is_formula: bool) -> Any:
        if self._domains is None:
            return z3.BoolSort(self.context) if is_formula else self._things
        if name not in self._domains:
            raise UsageError(f"`{name}` is not declared. Add it to the symbols.")
        if is_formula != ((domain := self._domains[name]) == "boolean"):
            used = "true or false" if is_formula else "a number"
            raise UsageError(f"`{name}` is declared {domain}, but is used as {used}.")
        sorts = {"boolean": z3.BoolSort, "integer": z3.IntSort, "real": z3.RealSort}
        return sorts[domain](self.context)


def _does_arithmetic(formula: Node) -> bool:
    return any(
        node.kind in (*functions.OPERATORS, *_ORDER, "^")
        or (node.kind in ("=", "!=") and any(map(_is_number, node.parts)))
        for node in formula.walk()
    )


def _is_number(node: Node) -> bool:
    return bool(NUMERAL.fullmatch(node.name)) or functions.is_known(node.name, len(node.parts))


def _degree(node: Node) -> int:
    own = int(node.parts[1].name) if node.kind == "^" else 1
    return own * max(map(_degree, node.parts), default=1)


def _as_real(term: Any) -> Any:
    return z3.ToReal(term) if z3.is_int(term) else term


def _number(value: Any) -> int | float | str:
    value = z3.simplify(value.approx(20) if z3.is_algebraic_value(value) else value)
    try:
        number = Fraction(value.as_string())
        return int(number) if number.denominator == 1 else float(number)
    except (ValueError, OverflowError):
        return str(value.as_string())
