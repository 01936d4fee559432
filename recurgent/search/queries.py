"""From a query as a person types it to FTS5 expressions that are always well formed."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..errors import UsageError
from .words import STOP_WORDS, UNSPACED, fold, parts, spaced

QUERY_LIMIT = 10_000

# Quotes, an operator or bracket, or a word. A quote that is never closed is mere punctuation.
_PIECE = re.compile(r'["“„«][^"“”«»]*["”“»]\*?|[()]|[^\s()"“”„«»]+')
_OPERATORS = ("AND", "OR", "NOT")
_RUN = re.compile(f"([{UNSPACED}]+)")
# FTS5's parser has a stack of 100, and its trees a depth of 256.
_DEEPEST, _MOST_PIECES = 8, 200
_SHORTEST_PREFIX, _LONGEST_PHRASE = 3, 64


class Query:
    """`occurs` says whether an expression matches anything in the index."""

    def __init__(self, text: str, occurs: Callable[[str], bool]) -> None:
        if len(text) > QUERY_LIMIT:
            raise UsageError(f"A query has at most {QUERY_LIMIT:,} characters. Shorten it.")
        self._occurs = occurs
        pieces = [piece for piece in _PIECE.findall(text) if piece in "()" or parts(fold(piece))]
        terms = [piece for piece in pieces if piece not in (*_OPERATORS, "(", ")")]
        logical = bool(terms) and any(piece in _OPERATORS for piece in pieces)
        if logical and len(pieces) > _MOST_PIECES:
            logical = False  # A pasted passage, not a formula.
        self._pieces = pieces if logical else []
        terms = terms or [piece for piece in pieces if piece in _OPERATORS]
        telling = [term for term in terms if _is_exact(term) or _bare(term) not in STOP_WORDS]
        self._terms = (
            {} if logical else {t: self._exact(t) for t in dict.fromkeys(telling or terms)}
        )
        #: Expressions for a query without operators.
        self.every_word = _joined("AND", [*self._terms.values()])
        self.any_word = _joined("OR", [*self._terms.values()])
        #: Whether it says exactly what must match, so that nothing else may be found.
        self.strict = logical or any(map(_is_quoted, terms))

    def expressions(self, narrow: bool) -> list[str]:
        """To be tried in turn. Only a `narrow` search begins by asking for every word."""
        if self._pieces:
            return [found] if (found := self._either(self._pieces[::-1], 0)) else []
        if not self._terms:
            return []
        exact = self._terms
        loose = [each for term in exact for each in (exact[term], *_fragments(term))]
        some = _joined("OR", [*dict.fromkeys(loose)])
        if phrases := [exact[term] for term in exact if _is_quoted(term)]:
            some = _joined("AND", [*phrases, some])
        return [*dict.fromkeys([self.every_word, some] if narrow else [some])]

    def _exact(self, term: str) -> str:
        if _is_exact(term):
            return _phrase(fold(term)) + ("*" if term.endswith("*") else "")
        word = _bare(term)
        phrase = _phrase(word)
        # A word that occurs nowhere may be one that has not been typed to its end.
        unfinished = len(word) >= _SHORTEST_PREFIX and not self._occurs(phrase)
        return f"{phrase}*" if unfinished else phrase

    def _either(self, stack: list[str], depth: int) -> str:
        """Consume `stack` up to the bracket that closes this level. Stray pieces are dropped."""
        choices: list[tuple[list[str], list[str]]] = [([], [])]
        negated = False
        while stack:
            piece = stack.pop()
            if piece == ")" and depth:
                break
            if piece == "OR":
                choices.append(([], []))
            elif piece == "NOT":
                negated = True
            elif piece not in ("AND", ")") and (piece != "(" or depth < _DEEPEST):
                if (
                    operand := self._either(stack, depth + 1)
                    if piece == "("
                    else self._exact(piece)
                ):
                    choices[-1][negated].append(operand)
                negated = False
        alternatives = [
            _joined("AND", wanted) + (f" NOT {_joined('OR', unwanted)}" if unwanted else "")
            for wanted, unwanted in choices
            if wanted
        ]
        return f"({' OR '.join(alternatives)})" if alternatives else ""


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
