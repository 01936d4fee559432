"""Queries with `tag:name` terms, which are operands of AND, OR, NOT and brackets as words are."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from ...errors import UsageError
from ...search.queries import MOST_PIECES, OPERATORS, Formula, formula_of, pieces_of, wanted_in
from .filters import Conditions

_TAG = re.compile(r"(?P<minus>-)?tag:(?P<tags>.+)", re.IGNORECASE)


def split(query: str) -> tuple[str, Formula, bool]:
    """The words to rank by, a formula that must hold, and whether it alone says what is found.

    It does not where the tags only narrow a plain query, which may then be a question.
    """
    pieces = pieces_of(query) if "tag:" in query.lower() else []
    if not any(map(_TAG.fullmatch, pieces)):
        return query, [], False
    if sum(not _is_word(piece) for piece in pieces) > MOST_PIECES:
        raise UsageError(f"A query has at most {MOST_PIECES} tags, operators and brackets.")
    formula, places = formula_of(pieces), [at for at, it in enumerate(pieces) if _is_word(it)]
    words = [pieces[at] for at in places]
    (wanted, unwanted), *others = formula
    is_one_run = not places or {*pieces[places[0] : places[-1]]}.isdisjoint(OPERATORS)
    if not others and is_one_run and words == [it for it in wanted if it in words]:
        return " ".join(words), [([it for it in wanted if it not in words], unwanted)], False
    if len(pieces) > MOST_PIECES:  # A pasted passage, not a formula.
        return " ".join(words), [([*filter(_TAG.fullmatch, pieces)], [])], False
    return " OR ".join(filter(_is_word, wanted_in(formula))), formula, True


def meeting(formula: Formula, select: Callable[[Conditions | str], set[int]]) -> set[int]:
    """The ids that the formula holds of. `select` gives those for tags, or for a word."""
    everything = functools.cache(lambda: select(Conditions()))

    def ids(operand: str | Formula) -> set[int]:
        if not isinstance(operand, str):
            return set().union(*(alternative(*each) for each in operand))
        if not (tag := _TAG.fullmatch(operand)):
            return select(operand)
        tagged = Conditions()
        tagged.match({"tags": [*filter(None, tag["tags"].split(","))]})
        return everything() - select(tagged) if tag["minus"] else select(tagged)

    def alternative(wanted: list[str | Formula], unwanted: list[str | Formula]) -> set[int]:
        found = set.intersection(*map(ids, wanted)) if wanted else everything()
        return found.difference(*map(ids, unwanted))

    return ids(formula)


def _is_word(piece: str) -> bool:
    return piece not in (*OPERATORS, "(", ")") and not _TAG.fullmatch(piece)
