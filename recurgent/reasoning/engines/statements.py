"""Statements as people write them: a formula, or a sentence in one of a few plain forms.

A sentence is read only if nothing in it could hide further logic. Any other is left as prose.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

import inflection
import lark

from ...errors import UsageError
from . import formulas
from .formulas import Node, atom

# Words that carry logic which the plain forms do not express. They are never part of a name.
_LOGICAL = """all some no none not never every each any most many few only both either neither nor
and or but if then unless until because when whenever while although except than that which who
whose where everyone everybody everything someone somebody something anyone anybody anything nobody
nothing is are was were do does did a an of to in on at with without for from by may might can could
must should would will cannot usually often sometimes always probably he she they them his her its
their implies"""
_GRAMMAR = rf"""
?start: sentence | general
?sentence: joined | _IF joined _THEN joined -> implies | joined _IMPLIES joined -> implies
?joined: clause | clause (_AND clause)+ -> every | clause (_OR clause)+ -> either
?clause: words -> proposition
    | words _DOES_NOT words -> denial
    | words _IS words -> fact
    | words _IS _NOT _A? words -> non_fact
?general: _ALL words _IS words -> all_are
    | _NO words _IS words -> none_are
    | _SOME words _IS words -> some_are
    | _SOME words _IS _NOT _A? words -> some_are_not
words: WORD ~ 1..4
_ALL: /(all|every)\b/
_SOME: /some\b/
_NO: /no\b/
_NOT: /not\b/
_AND: /and\b/
_OR: /or\b/
_IF: /if\b/
_IMPLIES: /implies\b/
_THEN.2: /,? ?then\b|,/
_DOES_NOT.2: /(does not|do not|doesn't|don't)\b/
_IS.2: /(is|are)\b( an?\b)?/
_A.2: /an?\b/
WORD: /(?!({"|".join(_LOGICAL.split())})\b(?![-']))(?!\w+n't)[^\W\d][\w'-]*/
%ignore " "
"""
# "Dogs are mammals" is about all dogs, and in "it is a mammal", "it" was named before.
_UNSAID = re.compile(
    r"(^|\b(if|then|and|or) |, )(?!(all|no|some|the) )((?!(if|then|and|or) )[\w'-]+ )+are "
    r"|\bit is (not )?an? "
)
# In "All A are B", it is a name and no article.
_LETTER_A = re.compile(r"\bA(?= (?:is|are|does|and|or|then|implies)\b|,|$)")
_X = atom("x")


def read(statements: Sequence[str]) -> list[Node | None]:
    """Each statement's formula, or None where it is prose. A mistaken formula is a UsageError."""
    found = [*map(_read, statements)]
    # "It rains" is a proposition only if a conditional uses it: "dogs bark" says more.
    linked = {n.name for each in found if each and each.kind == "→" for n in each.walk()}

    def as_linked(node: Node) -> Node:
        """Reads "it is raining" as "it rains", if a conditional uses that."""
        if node.parts != (atom("it"),) or not node.name.endswith("ing"):
            return node
        verb = f"it_{node.name.lower().removesuffix('ing')}"
        return next((atom(it) for it in (verb, f"{verb}e", verb[:-1]) if it in linked), node)

    def is_sound(text: str, formula: Node) -> bool:
        if _is_formula(text):
            return True
        nodes = [*formula.walk()]
        arguments = {id(part) for node in nodes if node.kind == "name" for part in node.parts}
        bare = (n for n in nodes if n.kind == "name" and not n.parts and id(n) not in arguments)
        return all(node.name in linked for node in bare)

    return [
        formulas.rewritten(formula, as_linked) if formula and is_sound(text, formula) else None
        for text, formula in zip(statements, found, strict=True)
    ]


def _read(text: str) -> Node | None:
    try:
        return formulas.parse(text)
    except UsageError:
        if formulas.looks_symbolic(text) or len(text) > formulas.LENGTH_LIMIT:
            raise
    spaced = " ".join(text.replace("’", "'").split()).rstrip(".")
    sentence = "A".join(piece.lower() for piece in _LETTER_A.split(spaced))
    sentence = re.sub(r"\b(is|are)n't\b", r"\1 not", sentence)
    if _UNSAID.search(sentence):
        return None
    try:
        tree: Any = _parser().parse(sentence)
    except lark.UnexpectedInput:
        return None
    # The Q of "If it rains then Q" is that of a formula.
    letters = {atom(name.lower()): atom(name) for name in re.findall(r"\b[A-Z]\d*\b", text)}
    return formulas.rewritten(tree, lambda node: letters.get(node, node))


def _is_formula(text: str) -> bool:
    try:
        formulas.parse(text)
    except UsageError:
        return False
    return True


def _name(words: list[str]) -> str:
    kept = words[1:] if words[0] == "the" and words[1:] else words
    return "_".join(kept).replace("-", "_").lower()


def _stem(words: list[str]) -> str:
    """The same for "men" and "man", and for "it rains" and "it (does not) rain"."""
    return _name([*words[:-1], inflection.singularize(words[-1]) or words[-1]])


def _is(subject: Node, words: list[str]) -> Node:
    return atom(_stem(words).capitalize(), subject)


def _not(formula: Node) -> Node:
    return Node("¬", (formula,))


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Node]):
    """Makes the formula for each plain form."""

    def words(self, *words: str) -> list[str]:
        return [*map(str, words)]

    def implies(self, *parts: Node) -> Node:
        return Node("→", parts)

    def every(self, *parts: Node) -> Node:
        return Node("∧", parts)

    def either(self, *parts: Node) -> Node:
        return Node("∨", parts)

    def proposition(self, words: list[str]) -> Node:
        return atom(_stem(words))

    def denial(self, subject: list[str], verb: list[str]) -> Node:
        return _not(self.proposition(subject + verb))

    def fact(self, subject: list[str], quality: list[str]) -> Node:
        return _is(atom(_name(subject)), quality)

    def non_fact(self, subject: list[str], quality: list[str]) -> Node:
        return _not(self.fact(subject, quality))

    def all_are(self, kind: list[str], quality: list[str]) -> Node:
        return Node("∀", (Node("→", (_is(_X, kind), _is(_X, quality))),), "x")

    def none_are(self, kind: list[str], quality: list[str]) -> Node:
        return Node("∀", (Node("→", (_is(_X, kind), _not(_is(_X, quality)))),), "x")

    def some_are(self, kind: list[str], quality: list[str]) -> Node:
        return Node("∃", (Node("∧", (_is(_X, kind), _is(_X, quality))),), "x")

    def some_are_not(self, kind: list[str], quality: list[str]) -> Node:
        return Node("∃", (Node("∧", (_is(_X, kind), _not(_is(_X, quality)))),), "x")


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())
