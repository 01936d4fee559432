"""A few texts as an index would see them, without keeping one."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from .words import TOKENIZER, spaced, telling

_MOST_WORDS = 200


def ranks(query: str, texts: Sequence[str]) -> dict[int, float]:
    """By position, the BM25 rank of each text that shares a word with `query`. Lower is better."""
    words = [*dict.fromkeys(telling(spaced(query)))][:_MOST_WORDS]
    any_word = " OR ".join(f'"{word}"' for word in words)
    if not words:
        return {}
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE VIRTUAL TABLE texts USING fts5(text, tokenize="{TOKENIZER}")')
        rows = enumerate(" ".join(telling(spaced(text))) for text in texts)
        connection.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        return dict(connection.execute("SELECT rowid, rank FROM texts(?)", [any_word]))
