"""Vectors that were computed once, for every index and process. Those longest unused give way."""

from __future__ import annotations

import hashlib
import sqlite3
import time
from collections.abc import Sequence

import numpy as np
import platformdirs

from ..errors import UsageError
from ..settings import home
from ..storage.database import Database
from .derived import using
from .models import Embedder, Vectors, setting

_DEFAULT_MEGABYTES = 256
_SECONDS_BETWEEN_TOUCHES = 3600
_SCHEMA = """
    CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, used REAL NOT NULL, vector BLOB NOT NULL);
    CREATE INDEX vectors_by_use ON vectors (used);
"""


def embedded(model: Embedder, texts: Sequence[str], are_queries: bool = False) -> Vectors:
    """A vector of length one for each of at most a batch of `texts`."""
    path = home(platformdirs.user_cache_path) / "embeddings.db"
    return using(path, _SCHEMA, lambda database: _embedded(database, model, texts, are_queries))


def _embedded(
    database: Database, model: Embedder, texts: Sequence[str], are_queries: bool
) -> Vectors:
    prefix, now, room = f"{model.identity}\0{are_queries}\0", time.time(), _room()
    keys = [hashlib.sha256((prefix + text).encode()).digest()[:16] for text in texts]
    marks = ", ".join("?" * len(keys))
    rows = database.query(f"SELECT key, vector, used FROM vectors WHERE key IN ({marks})", keys)
    known: dict[bytes, bytes] = {key: vector for key, vector, _ in rows}
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
    if missing:
        vectors = model.embed([*missing.values()], are_queries)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        known |= zip(missing, (each.tobytes() for each in vectors.astype("<f2")), strict=True)
    if missing or any(used < now - _SECONDS_BETWEEN_TOUCHES for *_, used in rows):
        with database.writing() as connection:
            connection.executemany(
                "INSERT INTO vectors VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET used = ?2",
                [(key, now, vector) for key, vector in known.items()],
            )
            _evict(connection, room)
    return np.array([np.frombuffer(known[key], "<f2") for key in keys], np.float32)


def _evict(connection: sqlite3.Connection, room: float) -> None:
    size = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    oldest = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY used LIMIT 32)"
    while connection.execute(size).fetchone()[0] > room and connection.execute(oldest).rowcount:
        pass


def _room() -> float:
    chosen = setting("RECURGENT_EMBEDDINGS_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not chosen.isdecimal():
        raise UsageError(f"RECURGENT_EMBEDDINGS_CACHE_MB is a whole number, not {chosen!r}.")
    return int(chosen) * 2**20
