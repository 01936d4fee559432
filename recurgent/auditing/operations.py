"""`recurgent.audit` and `recurgent.review`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..errors import ContractViolationError, UsageError
from ..settings.parsing import MOST_PROGRAMS
from .asking import SKIP, STOP, Person
from .audits import Audit
from .comparison import Comparison, fits
from .report import Question, Report

_MOST_QUESTIONS = 1000


def audit(method: Callable[..., Any], items: Iterable[Any], programs: int = 5) -> Report:
    """Compare the method's program with independent ones, and report the results to doubt.

    The state and the store stay as they were, except that a method with no program gets one.
    """
    _require_count("programs", programs, 1, MOST_PROGRAMS)
    found = Audit(method, items, programs, "audit")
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
    _require_count("programs", programs, 1, MOST_PROGRAMS)
    asker: Any = Person() if answer is None else answer
    if not ((is_person := isinstance(asker, Person)) or callable(asker)):
        raise UsageError("`answer` is a function that takes a question and gives the right result.")
    found = Audit(method, items, programs, "review")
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
        # A person has no other moment at which to see the results that no example backs.
        wanted = found.next_question(fitting, asked, is_person) if len(asked) < questions else None
        if wanted is None:
            break
        asked.append(at := wanted[0])
        if (value := found.put(wanted[1], asker)) is STOP:
            questions = 0
        elif value is not SKIP:
            answers[at] = value
    # A person's program gives way only to an answer, and not to a vote.
    is_kept = rivals.stored in fitting and rivals.is_protected()
    rivals.store(fitting[0] if is_kept else Comparison(fitting, found.items).best())
    return found.report(fitting, asked, len(answers))


def _require_count(name: str, value: Any, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"`{name}` must be a whole number from {least} to {most}, not {value!r}.")
