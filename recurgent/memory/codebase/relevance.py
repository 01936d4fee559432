"""Which lessons belong in a prompt."""

from __future__ import annotations

from collections.abc import Callable

from ...search.scratch import ranks
from ...signatures.previews import cut
from .entries import Entry
from .identifiers import searchable

_ADVICE_ROOM = 1000


def relevant(lessons: list[Entry], situation: str, limit: int) -> list[Entry]:
    """The lessons whose trigger shares a word with the situation, by BM25 and then confidence."""
    found = ranks(searchable(situation), [searchable(lesson.title) for lesson in lessons])
    best = sorted(found, key=lambda at: (found[at], -lessons[at].confidence))
    return [lessons[at] for at in best[:limit]]


def shown(lessons: list[Entry], redact: Callable[[str], str]) -> list[dict[str, str]]:
    """The lessons for a prompt, masked here because nothing has masked those that people wrote."""
    return [
        {"trigger": redact(it.title), "advice": cut(redact(it.body), _ADVICE_ROOM)}
        for it in lessons
    ]
