"""First-order formulas as trees, from the grammar in `formulas.lark`."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any, NamedTuple

import lark

from ...errors import UsageError

LENGTH_LIMIT = 10_000
DEPTH_LIMIT = 100
_POWER_LIMIT = 20
_TOO_DEEP = f"A formula may be nested {DEPTH_LIMIT} levels deep."

NUMERAL = re.compile(r"(?=\.?[0-9])[0-9]{0,100}(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,2})?")
_SYMBOLIC = re.compile(r"[∀∃¬∧∨⊕→↔⟶⟷⇒⇔⊃≡∈≤≥≠<>=&|~^\\{]|\w\(|^\W*(forall|exists)\b")
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "−": "-", "×": "*"}
# Python counts the 2 of `x²` as a letter, which would make that a name unrelated to `x`.
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹]+")
_OVER_FORMULAS = ("¬", "∧", "∨", "⊕", "→", "↔", "∀", "∃", "()")


class Node(NamedTuple):
    """A formula or a term. `kind` is an operator, or "name" for a name and its arguments."""

    kind: str
    parts: tuple[Node, ...] = ()
    #: Of a name, or of the variable that a quantifier binds.
    name: str = ""

    def walk(self) -> Iterator[Node]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.parts

    def __str__(self) -> str:
        parts = [
            str(p) if p.kind in ("name", "¬", "()", "⊤", "⊥") else f"({p})" for p in self.parts
        ]
        if self.kind == "name":
            return f"{self.name}({', '.join(map(str, self.parts))})" if parts else self.name
        if self.kind == "()":
            return f"({self.parts[0]})"
        if self.kind in ("∀", "∃"):
            return f"{self.kind}{self.name} {parts[0]}"
        return f" {self.kind} ".join(parts) if len(parts) > 1 else self.kind + "".join(parts)


def atom(name: str, *arguments: Node) -> Node:
    return Node("name", arguments, name)


def looks_symbolic(text: str) -> bool:
    """Whether text that does not parse is a mistaken formula, rather than prose."""
    return _SYMBOLIC.search(text) is not None


def parse(text: str) -> Node:
    if len(text) > LENGTH_LIMIT:
        raise UsageError(f"A formula may have {LENGTH_LIMIT:,} characters, not {len(text):,}.")
    text = unicodedata.normalize("NFC", text).strip().removesuffix(".")
    text = _SUPERSCRIPT.sub(lambda power: "^" + unicodedata.normalize("NFKC", power[0]), text)
    try:
        tree: Any = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise _syntax_error(text, error) from None
    except RecursionError:
        raise UsageError(_TOO_DEEP) from None
    level = [tree]
    for _ in range(DEPTH_LIMIT):
        level = [part for node in level for part in node.parts]
    if level:
        raise UsageError(_TOO_DEEP)
    return rewritten(tree, _minus_as_not)


def rewritten(formula: Node, change: Callable[[Node], Node]) -> Node:
    """A copy with `change` made to the formula and those within it, but not to their terms."""
    formula = change(formula)
    if formula.kind not in _OVER_FORMULAS:
        return formula
    return formula._replace(parts=tuple(rewritten(part, change) for part in formula.parts))


def _minus_as_not(formula: Node) -> Node:
    """Prover9 writes `-P`."""
    is_negation = formula.kind == "-" and formula.parts[:-1] == (atom("0"),)
    return Node("¬", formula.parts[1:]) if is_negation else formula


def _syntax_error(text: str, error: lark.UnexpectedInput) -> UsageError:
    opened = []
    for at, character in enumerate(text):
        if character == "(":
            opened.append(at)
        elif character == ")" and opened:
            opened.pop()
    at, problem = error.pos_in_stream or 0, "This is not expected here"
    if getattr(getattr(error, "token", None), "type", "") == "$END":
        at, problem = len(text), "The formula ends too soon"
        if opened:
            at, problem = opened[-1], "This parenthesis is never closed"
    start = max(at - 40, 0)
    shown = re.sub(r"\s", " ", text[start : at + 40])
    return UsageError(f"{problem}, at column {at + 1}:\n{shown}\n{' ' * (at - start)}^")


def _joined(kind: str) -> Any:
    def join(_builder: Any, left: Node, right: Node) -> Node:
        # In `∀x P(x) → Q(x)`, the second x can only mean the first.
        if left.kind in ("∀", "∃") and _is_free(left.name, right):
            return Node(left.kind, (join(_builder, left.parts[0], right),), left.name)
        flat = left.kind == kind and kind in ("∧", "∨")
        return Node(kind, (*left.parts, right) if flat else (left, right))

    return join


def _is_free(variable: str, formula: Node) -> bool:
    waiting = [formula]
    while waiting:
        node = waiting.pop()
        if node == atom(variable):
            return True
        if not (node.kind in ("∀", "∃") and node.name == variable):
            waiting += node.parts
    return False


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Node]):
    """Makes the Node for each rule of the grammar."""

    iff, implies, xor = _joined("↔"), _joined("→"), _joined("⊕")
    and_, or_ = _joined("∧"), _joined("∨")

    def not_(self, formula: Node) -> Node:
        return Node("¬", (formula,))

    def variables(self, *names: str) -> list[str]:
        return [*map(str, names)]

    def quantified(self, quantifier: str, variables: list[str], formula: Node) -> Node:
        kind = "∃" if quantifier.lower() in ("∃", "exists") else "∀"
        for variable in reversed(variables):
            formula = Node(kind, (formula,), variable)
        return formula

    def compared(self, *chain: Any) -> Node:
        pairs = zip(chain[1::2], itertools.pairwise(chain[::2]), strict=True)
        links = tuple(Node(_SPELLINGS.get(sign, str(sign)), pair) for sign, pair in pairs)
        return links[0] if len(links) == 1 else Node("∧", links)

    def between(self, term: Node, low: Node, high: Node) -> Node:
        return self.compared(low, "<=", term, "<=", high)

    def among(self, term: Node, *members: Node) -> Node:
        options = tuple(Node("=", (term, member)) for member in members)
        return options[0] if len(options) == 1 else Node("∨", options)

    def arithmetic(self, left: Node, sign: str, right: Node) -> Node:
        kind = _SPELLINGS.get(sign, str(sign))
        return Node(kind, (*left.parts, right) if left.kind == kind else (left, right))

    def sign(self, sign: str, term: Node) -> Node:
        return term if sign == "+" else Node("-", (atom("0"), term))

    def raised(self, term: Node, exponent: str) -> Node:
        if not (re.fullmatch("[0-9]{1,2}", exponent) and 1 <= int(exponent) <= _POWER_LIMIT):
            raise UsageError(
                f"A power takes a whole exponent from 1 to {_POWER_LIMIT}, not `{exponent}`. "
                "For logic, write `and` or `xor`."
            )
        return Node("^", (term, atom(str(exponent))))

    def name(self, name: str, *arguments: Node) -> Node:
        return atom(name.replace("’", "'"), *arguments)

    def grouped(self, formula: Node) -> Node:
        # Brackets are kept only around a quantifier, whose scope they close.
        return Node("()", (formula,)) if formula.kind in ("∀", "∃") else formula

    def truth(self, word: str) -> Node:
        return Node("⊤" if word.lower() in ("⊤", "true") else "⊥")


@functools.cache
def _parser() -> lark.Lark:
    grammar = resources.files(__package__).joinpath("formulas.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", transformer=_Builder())
