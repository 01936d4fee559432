"""Which lessons belong in a prompt."""

from __future__ import annotations

from collections.abc import Callable

from ...search.scratch import ranks
from ...signatures.previews import cut
from .entries import Entry
from .identifiers import searchable

_ADVICE_ROOM = 1000


def relevant(lessons: list[Entry], situation: str, limit: int) -> list[Entry]:
    """Those whose trigger shares a word with the situation, by BM25 and then by confidence."""
    found = ranks(searchable(situation), [searchable(lesson.title) for lesson in lessons])
    best = sorted(found, key=lambda at: (found[at], -lessons[at].confidence))
    return [lessons[at] for at in best[:limit]]


def shown(lessons: list[Entry], redact: Callable[[str], str]) -> list[dict[str, str]]:
    """Masked, as a lesson that a person wrote has not been."""
    return [
        {"trigger": redact(it.title), "advice": cut(redact(it.body), _ADVICE_ROOM)}
        for it in lessons
    ]
