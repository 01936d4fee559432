"""What an audit has found, and how that looks in a terminal and in a notebook."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..notices import inert
from ..signatures.previews import preview

_WIDEST = 40
# A browser would otherwise merge the spaces in which two answers differ.
_CELL_STYLE = "text-align: left; white-space: pre-wrap; padding-right: 1.5em"
_FIRST = "Check these first:"
_UNCHECKED = "No program differs on these, but no example has their shape:"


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
    #: An item of each common shape that has neither an example nor a suspect.
    unchecked: list[Question] = field(default_factory=list)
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

    def _tables(self) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
        """Each table's title, and its rows from the header on."""
        for title, questions in (_FIRST, self.questions), (_UNCHECKED, self.unchecked):
            rows = [
                (str(each.index), self.show_item(each.item), _answers(each, self.show_answer))
                for each in questions
            ]
            if rows:
                yield title, [("index", "item", "answers (votes)"), *rows]

    def __repr__(self) -> str:
        lines = [self.summary()]
        for title, rows in self._tables():
            first, second = (min(max(len(row[at]) for row in rows), _WIDEST) for at in (0, 1))
            lines += [title, *(f"  {at:>{first}}  {it:<{second}}  {rest}" for at, it, rest in rows)]
        return inert("\n".join(lines))

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Iterable[str]) -> str:
            inner = "".join(f'<{tag} style="{_CELL_STYLE}">{cell}</{tag}>' for cell in cells)
            return f"<tr>{inner}</tr>"

        def code(text: str) -> str:
            # A notebook would read two dollar signs as a formula, but not within <code>.
            return f"<code>{html.escape(inert(text))}</code>"

        page = f"<p>{html.escape(inert(self.summary()))}</p>"
        for title, (header, *rows) in self._tables():
            body = "".join(row("td", map(code, cells)) for cells in rows)
            page += f"<p>{title}</p><table>{row('th', header)}{body}</table>"
        return page


def _answers(question: Question, show: Callable[[Any], str]) -> str:
    pairs = zip(question.answers, question.votes, strict=True)
    failed = [f"fails ({question.failures})"] * bool(question.failures)
    return "   ".join([*(f"{show(answer)} ({votes})" for answer, votes in pairs), *failed])
