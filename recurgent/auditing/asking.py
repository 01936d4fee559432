"""Puts a review's questions to the person at the terminal or the notebook."""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

from ..errors import UsageError
from ..notices import inert
from ..signatures.words import value_of
from .report import Question

#: What a person gives for an item that has no right answer, and for "no more questions".
SKIP, STOP = object(), object()

_STOP_WORD = "q"
_LETTERS = string.ascii_lowercase.replace(_STOP_WORD, "")


class Person:
    """Shows an item with the rival answers, and takes a choice or a typed value."""

    def __init__(self, place: Callable[[int], str] = "Item {}".format) -> None:
        self._place = place

    def ask(
        self,
        question: Question,
        shown: tuple[Callable[[Any], str], Callable[[Any], str]],
        annotation: Any,
        teach: Callable[[Any], Any],
    ) -> Any:
        """The value that `teach` has taken, or SKIP or STOP."""
        show_item, show_answer = shown
        # Letters choose, because a digit could be the answer itself.
        offered = dict(zip(_LETTERS, question.answers, strict=False))
        print(inert(f"\n{self._place(question.index)}: {show_item(question.item)}"))
        for (letter, answer), votes in zip(offered.items(), question.votes, strict=False):
            print(inert(f"  {letter}) {show_answer(answer)}  ({_programs(votes)})"))
        if question.failures:
            print(f"     no answer  ({_programs(question.failures)})")
        while True:
            try:
                word = input(f"A letter or the right value (Enter skips, {_STOP_WORD} stops): ")
            except EOFError:
                print()
                return STOP
            if (word := word.strip()).lower() in ("", _STOP_WORD):
                return STOP if word else SKIP
            try:
                return teach(offered[word] if word in offered else _typed(word, annotation))
            except UsageError as error:
                print(inert(str(error)))


def _typed(word: str, annotation: Any) -> Any:
    is_quoted = word[0] in "'\""
    return word if annotation is str and not is_quoted else value_of(word, annotation)


def _programs(count: int) -> str:
    return f"{count} program{'s' * (count != 1)}"
