"""Which chunks are near a query in meaning, for a memory whose config asks for embeddings."""

from __future__ import annotations

import heapq
import math

from ...errors import ProviderError
from ...notices import notice_once
from ...search import choices
from ...search.index import LEAST_SIMILARITY, PATIENCE_SECONDS
from ...storage.database import Database
from .identifiers import in_words

#: A gist is what the model reads of a chunk. Chunks never change, so an id serves as a stamp.
SCHEMA = "CREATE TABLE gists (id INTEGER PRIMARY KEY, stamp INTEGER AS (id), text TEXT);"

# A chunk says what it is for at its start, and the time to embed it grows with its length.
_GIST_LENGTH = 500


def embed(database: Database) -> None:
    """Embed every chunk now, so that no recall waits for it."""
    model = choices.embedder()
    from ...search.meaning import caught_up

    _add_gists(database)
    caught_up(database, "gists", model, math.inf)


def nearest(database: Database, query: str, limit: int) -> dict[int, float]:
    """Scores from 0 to 1. There are none, with a notice, if the model is not to be had."""
    try:
        model = choices.embedder()
        from ...search.meaning import similarities

        _add_gists(database)
        cosines = similarities(database, "gists", model, query, None, PATIENCE_SECONDS)
    except ProviderError as error:
        notice_once(f"{error} Recalling by words alone.")
        return {}
    best = heapq.nlargest(limit, cosines, key=lambda id: (cosines[id], -id))
    low = max(cosines[best[-1]], LEAST_SIMILARITY) if len(best) == limit else LEAST_SIMILARITY
    return {id: (cosines[id] - low) / (cosines[best[0]] - low) for id in best if cosines[id] > low}


def _add_gists(database: Database) -> None:
    missing = """SELECT chunks.id, words.path, chunks.symbol, chunks.body
        FROM chunks JOIN words ON words.rowid = chunks.id
        WHERE chunks.id > (SELECT coalesce(max(id), 0) FROM gists)"""
    if database.query(f"{missing} LIMIT 1"):
        with database.writing() as connection:
            gists = [(id, _gist(*texts)) for id, *texts in connection.execute(missing)]
            connection.executemany("INSERT INTO gists (id, text) VALUES (?, ?)", gists)


def _gist(place: str, symbol: str, body: str) -> str:
    """Without punctuation, as the models were trained on prose."""
    return f"{in_words(place)}: {in_words(symbol)}. {in_words(body)[:_GIST_LENGTH]}"
