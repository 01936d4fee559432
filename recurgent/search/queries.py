"""From a query as a person types it to FTS5 expressions that are always well formed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ..errors import UsageError
from .words import STOP_WORDS, UNSPACED, fold, parts, spaced

QUERY_LIMIT = 10_000

# Quotes, an operator or bracket, or a word. A quote that is never closed is mere punctuation.
_PIECE = re.compile(r'["“„«][^"“”«»]*["”“»]\*?|[()]|[^\s()"“”„«»]+')
OPERATORS = ("AND", "OR", "NOT")
_RUN = re.compile(f"([{UNSPACED}]+)")
# FTS5's parser has a stack of 100, and its trees a depth of 256.
_DEEPEST, MOST_PIECES = 8, 200
_SHORTEST_PREFIX, _LONGEST_PHRASE = 3, 64
# A query of so few words is taken for a name or a term, and a longer one for a question.
_LONGEST_NAME = 2

#: Alternatives, each with the operands that it wants and those that it does not.
Formula: TypeAlias = list[tuple[list["str | Formula"], list["str | Formula"]]]


class Query:
    """`occurs` says whether an expression matches anything in the index."""

    def __init__(self, text: str, occurs: Callable[[str], bool]) -> None:
        if len(text) > QUERY_LIMIT:
            raise UsageError(f"A query has at most {QUERY_LIMIT:,} characters. Shorten it.")
        self._occurs = occurs
        pieces = pieces_of(text)
        terms = [piece for piece in pieces if piece not in (*OPERATORS, "(", ")")]
        logical = bool(terms) and any(piece in OPERATORS for piece in pieces)
        if logical and len(pieces) > MOST_PIECES:
            logical = False  # A pasted passage, not a formula.
        self._formula = formula_of(pieces) if logical else []
        self._is_name = len(terms) <= _LONGEST_NAME
        terms = terms or [piece for piece in pieces if piece in OPERATORS]
        telling = [term for term in terms if _is_exact(term) or _bare(term) not in STOP_WORDS]
        wanted = wanted_in(self._formula) if logical else telling or terms
        self._exacts = exacts = {term: self._exact(term) for term in dict.fromkeys(wanted)}
        loose = (each for term in exacts for each in (exacts[term], *_fragments(term)))
        #: The expressions that count towards a score.
        self.terms = [*dict.fromkeys(exacts.values() if logical else loose)]
        #: Expressions for a query without operators.
        self.every_word = _joined("AND", [*dict.fromkeys(exacts.values())])
        self.any_term = _joined("OR", self.terms)
        #: Whether it says exactly what must match, so that nothing else may be found.
        self.strict = logical or any(map(_is_quoted, terms))

    def expressions(self, narrow: bool) -> list[str]:
        """To be tried in turn. A `narrow` search asks for every word too: first, for a name."""
        if not self.terms:
            return []
        if self._formula:
            # A formula such as `a OR NOT b` is subtracted from what has any of its wanted terms.
            expression, is_absent = self._clause(self._formula)
            return [_joined("NOT", [self.any_term, expression]) if is_absent else expression]
        phrases = [exact for term, exact in self._exacts.items() if _is_quoted(term)]
        some = _joined("AND", [*phrases, self.any_term])
        both = [self.every_word, some] if self._is_name else [some, self.every_word]
        return [*dict.fromkeys(both if narrow else [some])]

    def _exact(self, term: str) -> str:
        if _is_exact(term):
            return _phrase(fold(term)) + ("*" if term.endswith("*") else "")
        word = _bare(term)
        phrase = _phrase(word)
        # A word that occurs nowhere may be one that has not been typed to its end.
        unfinished = len(word) >= _SHORTEST_PREFIX and not self._occurs(phrase)
        return f"{phrase}*" if unfinished else phrase

    def _clause(self, operand: str | Formula) -> _Clause:
        if isinstance(operand, str):
            return _Clause(self._exacts.get(operand) or self._exact(operand))
        alternatives = (
            _all_of([*map(self._clause, wanted), *(~self._clause(it) for it in unwanted)])
            for wanted, unwanted in operand
        )
        return ~_all_of([~each for each in alternatives])


class _Clause(NamedTuple):
    """An expression or its absence. FTS5 can only subtract, so it cannot say an absence itself."""

    expression: str
    is_absent: bool = False

    def __invert__(self) -> _Clause:
        return _Clause(self.expression, not self.is_absent)


def _all_of(clauses: list[_Clause]) -> _Clause:
    present = [each.expression for each in clauses if not each.is_absent]
    absent = [each.expression for each in clauses if each.is_absent]
    if not present:
        return ~_Clause(_joined("OR", absent))
    every = _joined("AND", present)
    return _Clause(_joined("NOT", [every, _joined("OR", absent)]) if absent else every)


def pieces_of(text: str) -> list[str]:
    """The words, quoted phrases, operators and brackets of a query."""
    return [piece for piece in _PIECE.findall(text) if piece in "()" or parts(fold(piece))]


def formula_of(pieces: Iterable[str], depth: int = 0) -> Formula:
    """Reads up to the bracket that closes this level. Stray pieces are dropped."""
    choices: Formula = [([], [])]
    negated = False
    for piece in (rest := iter(pieces)):
        if piece == ")" and depth:
            break
        if piece == "OR":
            choices.append(([], []))
        elif piece == "NOT":
            negated = True
        elif piece not in ("AND", ")") and (piece != "(" or depth < _DEEPEST):
            if operand := formula_of(rest, depth + 1) if piece == "(" else piece:
                choices[-1][negated].append(operand)
            negated = False
    return [choice for choice in choices if any(choice)]


def wanted_in(formula: Formula) -> Iterator[str]:
    """The terms that no NOT governs."""
    for wanted, _ in formula:
        for operand in wanted:
            yield from [operand] if isinstance(operand, str) else wanted_in(operand)


def _is_quoted(term: str) -> bool:
    return term[0] in '"“„«'


def _is_exact(term: str) -> bool:
    return _is_quoted(term) or term.endswith("*")


def _bare(term: str) -> str:
    """The word without the punctuation around it, or a possessive ending."""
    word = fold(term)
    kept = parts(word)
    word = word[word.index(kept[0]) : word.rindex(kept[-1]) + len(kept[-1])]
    return word.removesuffix("'s")


def _fragments(term: str) -> list[str]:
    """What a compound is made of, and each pair of characters in unspaced text."""
    if _is_exact(term) or (word := _bare(term)) in STOP_WORDS:
        return []
    found = []
    for part in parts(_RUN.sub(r" \1 ", word)):
        if _RUN.match(part):
            found += [part[at : at + 2] for at in range(max(1, len(part) - 1))]
        elif part != word and len(part) > 1 and part not in STOP_WORDS:
            found.append(part)
    return [_phrase(fragment) for fragment in found]


def _phrase(folded: str) -> str:
    return '"' + " ".join(parts(spaced(folded))[:_LONGEST_PHRASE]) + '"'


def _joined(operator: str, operands: list[str]) -> str:
    return operands[0] if len(operands) == 1 else "(" + f" {operator} ".join(operands) + ")"
