"""Which lessons belong in a prompt."""

from __future__ import annotations

import contextlib
import sqlite3

from ...runtime.previews import cut
from ...search.words import STOP_WORDS, TOKENIZER, parts
from .entries import Entry
from .identifiers import searchable

_ADVICE_ROOM, _MOST_WORDS = 1000, 200


def relevant(lessons: list[Entry], situation: str, limit: int) -> list[Entry]:
    """Those whose trigger shares a word with the situation, by BM25 and then by confidence."""
    words = [w for w in dict.fromkeys(parts(searchable(situation))) if w not in STOP_WORDS]
    if not (lessons and words):
        return []
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute(f'CREATE VIRTUAL TABLE triggers USING fts5(text, tokenize="{TOKENIZER}")')
        database.executemany(
            "INSERT INTO triggers (rowid, text) VALUES (?, ?)",
            enumerate(searchable(lesson.title) for lesson in lessons),
        )
        any_word = " OR ".join(f'"{word}"' for word in words[:_MOST_WORDS])
        ranks = dict(database.execute("SELECT rowid, rank FROM triggers(?)", [any_word]))
    return [lessons[n] for n in sorted(ranks, key=lambda n: (ranks[n], -lessons[n].confidence))][
        :limit
    ]


def shown(lessons: list[Entry]) -> list[dict[str, str]]:
    return [{"trigger": it.title, "advice": cut(it.body, _ADVICE_ROOM)} for it in lessons]
