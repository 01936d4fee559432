"""Texts that are formal throughout: whether they hold together, and if not, what is wrong."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from . import formulas, logic, statements
from .fallacy_names import FormalFallacy
from .formulas import Node

SENTENCE_LIMIT = 200

# The full stop in `∀x. P(x)` ends nothing.
_BREAK = re.compile(
    r"(?<=[.!?。])(?<![∀∃]\w\.)(?<!(?:forall|exists) \w\.)\s+|[;\n]"
    r"|,\s*(?=(?:therefore|thus|hence|so)\b)|\s(?=[∴⊢])",
    re.IGNORECASE,
)
_CONCLUDING = re.compile(r"(?:(?:therefore|thus|hence|so)\b[,:]?|[∴⊢])\s*", re.IGNORECASE)


class Line(NamedTuple):
    """One sentence of an argument, with its formula."""

    text: str
    formula: Node
    is_conclusion: bool


class Flaw(NamedTuple):
    """A conclusion that its premises do not support, and what would mend it."""

    fault: FormalFallacy
    conclusion: str
    explanation: str
    correction: str


class Undecided(Exception):
    """The solver ran out of time."""


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _BREAK.split(text) if each.strip()]


def read(texts: Sequence[str]) -> list[list[Line] | None]:
    """Each text's lines, or None where any of it is prose. The texts share their names."""
    split = [each if _may_be_formal(each) else [] for each in map(sentences, texts)]
    nodes = iter(statements.read([_bare(line) for each in split for line in each]))
    found: list[list[Line] | None] = []
    for each in split:
        pairs = [(line, next(nodes)) for line in each]
        lines = [Line(line, node, _bare(line) != line) for line, node in pairs if node]
        found.append(lines if lines and len(lines) == len(each) else None)
    return found


def turns_on_words(lines: Sequence[Line]) -> bool:
    """Whether sentences say two things of one subject. The solver cannot know open from closed."""
    said = {
        line.formula
        for line in lines
        if line.formula.kind == "name" and not formulas.looks_symbolic(line.text)
    }
    subjects = [fact.parts for fact in said if fact.parts]
    return len({*subjects}) < len(subjects)


def conflict(lines: Sequence[Line]) -> list[int]:
    """The indexes of lines that cannot all hold, though any fewer can. Empty if they all can."""
    proof = logic.prove([line.formula for line in lines], Node("⊥"))
    if proof.verdict != "inconsistent" and proof.countermodel is None:
        raise Undecided
    return proof.premises_used if proof.verdict == "inconsistent" else []


def flaws(lines: Sequence[Line]) -> list[Flaw]:
    """Each conclusion must follow from the lines before it."""
    found = (_flaw(lines[:at], line) for at, line in enumerate(lines) if line.is_conclusion)
    return [flaw for flaw in found if flaw]


def _flaw(before: Sequence[Line], conclusion: Line) -> Flaw | None:
    premises, claim = [line.formula for line in before], conclusion.formula
    proof = logic.prove(premises, claim)
    if proof.verdict == "unknown":
        raise Undecided
    if claim in premises:
        why = "The conclusion repeats a premise."
        return Flaw("circular_reasoning", conclusion.text, why, "Give other grounds for it.")
    if proof.verdict in ("proved", "inconsistent"):
        return None
    why = f"It does not follow: the premises hold and it fails where {proof.countermodel}."
    for line in before:
        turned = _converse(line.formula)
        if turned and logic.prove([*premises, turned[0]], claim).verdict == "proved":
            cure = f"It would take the converse of “{line.text}”, which is {turned[0]}."
            return Flaw(_misuse(turned[1], claim), conclusion.text, why, cure)
    return Flaw("non_sequitur", conclusion.text, why, "Add the missing premise, or claim less.")


def _converse(formula: Node) -> tuple[Node, Node] | None:
    """The converse of a conditional, and its consequent. None for any other formula."""
    if formula.kind == "→":
        return Node("→", formula.parts[::-1]), formula.parts[1]
    if formula.kind in ("∀", "()") and (inner := _converse(formula.parts[0])):
        return formula._replace(parts=(inner[0],)), inner[1]
    return None


def _misuse(consequent: Node, claim: Node) -> FormalFallacy:
    """The name of a step that reads a conditional backwards."""
    concludes_of_consequent = bool(_predicates(consequent) & _predicates(claim))
    if claim.kind in ("∀", "∃"):
        return "illicit_distribution" if concludes_of_consequent else "undistributed_middle"
    return "denying_antecedent" if concludes_of_consequent else "affirming_consequent"


def _predicates(formula: Node) -> set[str]:
    if formula.kind == "name":
        return {formula.name}
    if formula.kind in ("=", "!=", "<", "<=", ">", ">="):
        return {str(formula)}
    return {name for part in formula.parts for name in _predicates(part)}


def _bare(sentence: str) -> str:
    marker = _CONCLUDING.match(sentence)
    return sentence[marker.end() :] if marker else sentence


def _may_be_formal(lines: list[str]) -> bool:
    """Prose with a stray `=` in it is no mistaken formula here."""
    return len(lines) <= SENTENCE_LIMIT and not logic.problem_in([*map(_bare, lines)])
