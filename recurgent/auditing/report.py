"""What an audit has found, and how that looks in a terminal and in a notebook."""

from __future__ import annotations

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..notices import inert
from ..signatures.previews import preview

_WIDEST_ITEM = 40


@dataclass(frozen=True)
class Question:
    """An item in doubt, with the programs' answers. The answer with most votes comes first."""

    index: int
    item: Any
    answers: list[Any]
    #: How many programs gave each answer, and how many gave none.
    votes: list[int]
    failures: int


@dataclass(frozen=True, repr=False)
class Report:
    """What `audit` and `review` give."""

    #: What the stored program gives for each item, or None where it fails.
    results: list[Any]
    #: The indexes of the items on which it fails, or on which another program differs.
    suspects: list[int]
    #: The few items that would settle most suspects, best first.
    questions: list[Question]
    #: How many different programs were compared.
    programs: int
    title: str = ""
    #: How many questions a review has had answered.
    answered: int = 0
    #: These put an item and an answer into words, without their secrets.
    show_item: Callable[[Any], str] = field(default=preview, compare=False)
    show_answer: Callable[[Any], str] = field(default=preview, compare=False)

    def summary(self) -> str:
        total, doubted = len(self.results), len(self.suspects)
        answers = f"{self.answered} answer{'s' * (self.answered != 1)}"
        start = f"{self.title}, after {answers}" if self.answered else self.title
        if self.programs > 1:
            found = f"{doubted:,} of {total:,} results are in doubt"
            found = found if doubted else f"no result of {total:,} is in doubt"
            return f"{start}: {found}, with {self.programs} different programs compared."
        if self.programs == 0:
            return f"{start}: there are no items, so no programs were compared."
        found = f"It fails on {doubted:,} of {total:,} items. " * bool(doubted)
        why = "only one program fits every answer" if self.answered else "there is only one program"
        return (
            f"{start}: {why}. {found}Fewer than two different programs were compared, so the "
            "lack of a suspect means nothing."
        )

    def _rows(self) -> list[tuple[str, str, str]]:
        return [
            (
                str(each.index),
                self.show_item(each.item),
                "   ".join(choices(each, self.show_answer)),
            )
            for each in self.questions
        ]

    def __repr__(self) -> str:
        if not (rows := self._rows()):
            return inert(self.summary())
        rows.insert(0, ("index", "item", "answers (votes)"))
        first, second = (max(len(row[at]) for row in rows) for at in (0, 1))
        second = min(second, _WIDEST_ITEM)
        table = [f"  {at:>{first}}  {item:<{second}}  {answers}" for at, item, answers in rows]
        return inert("\n".join([self.summary(), "Check these first:", *table]))

    def _repr_html_(self) -> str:
        def text(value: str) -> str:
            # A notebook would read two dollar signs as a formula, but not within <code>.
            return f"<code>{html.escape(inert(value))}</code>"

        left = '<{0} style="text-align: left">{1}</{0}>'
        head = "".join(left.format("th", it) for it in ("Index", "Item", "Answers (votes)"))
        rows = ("".join(left.format("td", text(cell)) for cell in row) for row in self._rows())
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        table = f"<p>Check these first:</p><table><tr>{head}</tr>{body}</table>" * bool(body)
        return f"<p>{html.escape(inert(self.summary()))}</p>{table}"


def choices(question: Question, show: Callable[[Any], str]) -> list[str]:
    pairs = zip(question.answers, question.votes, strict=True)
    failed = [f"fails ({question.failures})"] * bool(question.failures)
    return [*(f"{show(answer)} ({votes})" for answer, votes in pairs), *failed]
