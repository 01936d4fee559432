"""`recurgent.audit` and `recurgent.review`."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from ..batch.columns import Column
from ..batch.mapping import refuses_none
from ..errors import ContractViolationError, Refused, UsageError
from ..runtime.functions.operations import method_of, teach
from ..runtime.generation.trials import FAILED
from ..sandbox.shared.objects import ATOMS, copy_of
from ..settings.parsing import MOST_PROGRAMS
from .asking import SKIP, STOP, Person
from .comparison import Comparison, Rival, fits
from .report import Question, Report
from .rivals import Rivals

ITEM_LIMIT = 5_000_000
_QUESTIONS_REPORTED, _MOST_QUESTIONS = 5, 1000


def audit(method: Callable[..., Any], items: Iterable[Any], programs: int = 5) -> Report:
    """Compare the method's program with independent ones, and report the results to doubt.

    The state and the store stay as they were, except that a method with no program gets one.
    """
    found = _Audit(method, items, programs, "audit")
    if found.items and not found.rivals.stored:
        found.rivals.store(Comparison(found.rivals.passing, found.items).best())
    return found.report(found.rivals.passing)


def review(
    method: Callable[..., Any],
    items: Iterable[Any],
    answer: Callable[[Question], Any] | None = None,
    questions: int = 5,
    programs: int = 5,
) -> Report:
    """Audit the method, settle the doubt with a few questions, and store the best program.

    `answer(question)` gives the right result for `question.item`, which is taught. It raises
    `Refused` for an item that has none. Without it, the person at the terminal is asked.
    """
    _require_count("questions", questions, 0, _MOST_QUESTIONS)
    if not (answer is None or isinstance(answer, Person) or callable(answer)):
        raise UsageError("`answer` is a function that takes a question and gives the right result.")
    found = _Audit(method, items, programs, "review")
    rivals, answers, asked, spare = found.rivals, dict[int, Any](), list[int](), programs
    if not found.items:
        return found.report([])
    while True:
        fitting = [rival for rival in rivals.passing if fits(rival, answers)]
        if not fitting and spare > 0:
            spare -= rivals.write_more(spare)
            continue
        if not fitting:
            raise ContractViolationError(
                f"No program for {rivals.title} fits every example and answer. The answers are "
                "kept. Say more in its docstring, raise `programs`, or use a larger model."
            )
        if len(asked) >= questions or not (next_ := found.next_question(fitting, asked)):
            break
        asked.append(at := next_[0])
        if (value := found.put(next_[1], Person() if answer is None else answer)) is STOP:
            questions = 0
        elif value is not SKIP:
            answers[at] = value
    # A person's program gives way only to an answer, and not to a vote.
    is_kept = rivals.stored in fitting and rivals.is_protected()
    rivals.store(fitting[0] if is_kept else Comparison(fitting, found.items).best())
    return found.report(fitting, asked, len(answers))


class _Audit:
    """The items of one audit or review, and the programs that have run on them."""

    def __init__(self, method: Any, items: Iterable[Any], programs: int, function: str) -> None:
        internals, name = method_of(method, function)
        self._method, declared = method, internals.declaration.methods.get(name)
        _require_count("programs", programs, 1, MOST_PROGRAMS)
        if declared and declared.is_judge:
            raise UsageError(f"{name} is a judge and has no program, so there is none to compare.")
        self._check, self._returns = (
            internals.contract(name).check,
            internals.contract(name).returns,
        )
        column = Column.of(items, skips_blanks=False)
        given = _listed(items if column is None else column, function)
        skips_blanks = column is not None and refuses_none(declared)
        #: Where each of `items` stands among those that were given.
        self._places = [at for at, it in enumerate(given) if it is not None or not skips_blanks]
        self._total, self.items = len(given), [given[at] for at in self._places]
        self.rivals = Rivals(internals, name, self.items)
        if self.items:
            self.rivals.start(programs)

    def next_question(self, fitting: list[Rival], asked: list[int]) -> tuple[int, Question] | None:
        """The best item to ask about, if any is still in doubt."""
        # A last program may be right only about what was asked. Those that it has beaten still
        # mark the other kinds of item on which it had a rival.
        for rivals in fitting, self.rivals.passing if len(fitting) == 1 else ():
            comparison = Comparison([*dict.fromkeys([*fitting, *rivals])], self.items)
            for at in comparison.questions(1, asked):
                return at, self._question(comparison, at)
        return None

    def put(self, question: Question, answer: Any) -> Any:
        """Ask, and teach the answer."""

        def taught(value: Any) -> Any:
            teach(self._method, (question.item,), returns=value)
            return self._check(value)

        if not isinstance(answer, Person):
            try:
                value = answer(question)
            except Refused:
                return SKIP
            return taught(value)
        annotation = self._returns.spec if self._returns else None
        return answer.ask(question, self.rivals.shown(), annotation, taught)

    def report(self, compared: list[Rival], asked: Iterable[int] = (), answered: int = 0) -> Report:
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
        show_item, show_answer = self.rivals.shown()
        count = len(comparison.rivals)
        return made(
            results, suspects, questions, count, show_item=show_item, show_answer=show_answer
        )

    def _question(self, comparison: Comparison, at: int) -> Question:
        self.rivals.note_secrets(self.items[at])
        return comparison.question(at, self._places[at])


def _listed(items: Any, function: str) -> list[Any]:
    if not isinstance(items, Iterable) or isinstance(items, str):
        raise UsageError(f"{function}() takes an iterable of items, not {type(items).__name__}.")
    # A generator may yield one object again and again.
    is_lazy = iter(items) is items
    first = itertools.islice(items, ITEM_LIMIT + 1)
    found = [copy_of(it, {}) if is_lazy and type(it) not in ATOMS else it for it in first]
    if len(found) > ITEM_LIMIT:
        raise UsageError(f"{function}() takes up to {ITEM_LIMIT:,} items. Give it a part of them.")
    return found


def _require_count(name: str, value: Any, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"`{name}` must be a whole number from {least} to {most}, not {value!r}.")
