"""A few texts as an index would see them, without keeping one."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from .words import TOKENIZER, spaced, telling

_MOST_WORDS = 200


def ranks(query: str, texts: Sequence[str]) -> dict[int, float]:
    """By position, the BM25 rank of each text that shares a word with `query`. Lower is better."""
    words = [*dict.fromkeys(telling(spaced(query)))][:_MOST_WORDS]
    any_word = " OR ".join(f'"{word}"' for word in words)
    return dict(_asked(texts, "SELECT rowid, rank FROM texts(?)", any_word)) if words else {}


def stems(texts: Sequence[str]) -> list[set[str]]:
    """Of each text's telling words."""
    found: list[set[str]] = [set() for _ in texts]
    for at, stem in _asked(texts, "SELECT doc, term FROM stems"):
        found[at].add(stem)
    return found


def _asked(texts: Iterable[str], sql: str, *values: str) -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            f"""CREATE VIRTUAL TABLE texts USING fts5(text, tokenize="{TOKENIZER}");
            CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)"""
        )
        rows = enumerate(" ".join(telling(spaced(text))) for text in texts)
        connection.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        return connection.execute(sql, values).fetchall()
