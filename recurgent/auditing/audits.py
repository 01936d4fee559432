"""One audit: its items, the programs that have run on them, and what to ask or report."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from ..batch.columns import Column
from ..batch.drawing import listed
from ..batch.mapping import refuses_none
from ..errors import Refused, UsageError
from ..programs.shapes import FREE, WHOLE, common_among, shape_of
from ..runtime.functions.operations import method_of, teach
from ..runtime.generation.trials import FAILED
from .asking import SKIP, Person
from .comparison import Comparison, Rival
from .report import Question, Report
from .rivals import Rivals

ITEM_LIMIT = 5_000_000
_IF_TOO_MANY = "Give it a part of them."
_QUESTIONS_REPORTED = 5


class Audit:
    """The items of one audit or review, and the programs that have run on them."""

    def __init__(self, method: Any, items: Iterable[Any], programs: int, function: str) -> None:
        internals, name = method_of(method, function)
        self._method, declared = method, internals.declaration.methods.get(name)
        if declared and declared.is_judge:
            raise UsageError(f"{name} is a judge and has no program, so there is none to compare.")
        self._contract = internals.contract(name)
        column = Column.of(items, skips_blanks=False)
        given = listed(items if column is None else column, function, ITEM_LIMIT, _IF_TOO_MANY)
        skips_blanks = column is not None and refuses_none(declared)
        #: Where each of `items` stands among those that were given.
        self._places = [at for at, it in enumerate(given) if it is not None or not skips_blanks]
        self._total, self.items = len(given), [given[at] for at in self._places]
        self.rivals = Rivals(internals, name, self.items)
        if self.items:
            self.rivals.start(programs)

    def next_question(
        self, fitting: list[Rival], asked: list[int], with_unchecked: bool
    ) -> tuple[int, Question] | None:
        """The best item to ask about, if any is still in doubt."""
        comparison = own = Comparison(fitting, self.items)
        best = own.questions(1, asked)
        if not best and len(fitting) == 1:
            # A last program may be right only about what was asked. Those that it has beaten
            # still mark the other kinds of item on which it had a rival.
            comparison = Comparison([*dict.fromkeys([*fitting, *self.rivals.passing])], self.items)
            best = comparison.questions(1, asked)
        if not best and with_unchecked:
            comparison, best = own, self._unchecked(own, asked)
        return (best[0], self._question(comparison, best[0])) if best else None

    def _unchecked(self, comparison: Comparison, asked: list[int]) -> list[int]:
        """An item of each common shape of text that has no example, no answer and no suspect."""
        survey = self.rivals.data.texts
        seen = [*self.rivals.examples, *(self.items[at] for at in (*asked, *comparison.suspects()))]
        counts = survey.text_shapes(WHOLE)
        left = common_among(counts) - {FREE, *map(shape_of, seen)}
        commonest = sorted(left, key=lambda shape: (-counts[shape], shape))[:_QUESTIONS_REPORTED]
        return [min(survey.columns[WHOLE][shape].items) for shape in commonest]

    def put(self, question: Question, answer: Any) -> Any:
        """Ask the question and teach the answer. Gives that value, or SKIP or STOP."""

        def taught(value: Any) -> Any:
            teach(self._method, (question.item,), returns=value)
            return self._contract.check(value)

        if not isinstance(answer, Person):
            try:
                value = answer(question)
            except Refused:
                return SKIP
            return taught(value)
        annotation = self._contract.returns and self._contract.returns.spec
        return answer.ask(question, self.rivals.shown(), annotation, taught)

    def report(self, compared: list[Rival], asked: Sequence[int] = (), answered: int = 0) -> Report:
        results, stored = [None] * self._total, self.rivals.stored
        made = functools.partial(Report, title=self.rivals.title, answered=answered)
        if stored is None:
            return made(results, [], [], 0)
        for at, result in zip(self._places, stored.results, strict=True):
            results[at] = None if result is FAILED else result
        comparison = Comparison([*dict.fromkeys([stored, *compared])], self.items)
        best = comparison.questions(_QUESTIONS_REPORTED, [*asked])
        questions = [self._question(comparison, at) for at in best]
        suspects = [self._places[at] for at in comparison.suspects()]
        unchecked = [self._question(comparison, at) for at in self._unchecked(comparison, [*asked])]
        show_item, show_answer = self.rivals.shown()
        made = functools.partial(made, show_item=show_item, show_answer=show_answer)
        return made(results, suspects, questions, len(comparison.rivals), unchecked)

    def _question(self, comparison: Comparison, at: int) -> Question:
        self.rivals.note_secrets(self.items[at])
        return comparison.question(at, self._places[at])
