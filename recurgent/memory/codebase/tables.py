"""The tables of a codebase's index, and how a file enters and leaves them. All of it is derived."""

from __future__ import annotations

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count, repeat
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...search import derived
from ...search.words import FOLDING, TOKENIZER
from ...storage.database import Database
from .chunks import Chunk
from .identifiers import searchable
from .root import Root

T = TypeVar("T")

#: A chunk's id is its file's, shifted by this, plus its place in the file. No id is used twice.
FILE_SHIFT = 24
BATCH_BYTES = 4 * 2**20

_CACHE_KIB = 32 * 2**10
_CHUNK_COLUMNS = {"chunks": "id", "links": "chunk", "words": "rowid", "vectors": "id"}
_SCHEMA = f"""
    -- Any change to this schema, even to a comment, rebuilds the index. Folding: {FOLDING}.
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, path TEXT, stamp TEXT, digest BLOB,
        chunks INTEGER, symbols INTEGER, calls INTEGER, imports INTEGER, UNIQUE (kind, path)
    );
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY, symbol TEXT, first INTEGER, last INTEGER, cell INTEGER,
        status TEXT, body TEXT
    );
    CREATE TABLE links (
        chunk INTEGER, relation TEXT, name TEXT, PRIMARY KEY (chunk, relation, name)
    ) WITHOUT ROWID;
    CREATE INDEX links_by_name ON links (name, relation);
    CREATE INDEX imports ON links (chunk, relation, name) WHERE relation = 'imports';
    CREATE VIRTUAL TABLE words USING fts5(symbol, path, body, tokenize="{TOKENIZER}");
    -- It keeps no text. To remove a file from it, the text is put together again from `words`.
    CREATE VIRTUAL TABLE file_words USING fts5(
        symbol, path, body, tokenize="{TOKENIZER}", content=''
    );
    -- The folders and files that were named for indexing, which recalls keep up to date.
    CREATE TABLE tops (path TEXT PRIMARY KEY, permit TEXT);
    CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB);
    CREATE INDEX vector_ids ON vectors (id);  -- For counting them without reading them.
    -- One row, for the model that made the vectors.
    CREATE TABLE embedder (identity TEXT);
    INSERT INTO embedder VALUES ('');
    -- A batch then makes one segment, and not several to be merged.
    INSERT INTO words (words, rank) VALUES ('hashsize', {4 * BATCH_BYTES});
    INSERT INTO file_words (file_words, rank) VALUES ('hashsize', {4 * BATCH_BYTES});
"""


class File(NamedTuple):
    """A file as it enters the index. `key` is its path, as `key_of` gives it."""

    kind: str
    key: str
    stamp: str
    chunks: list[Chunk]
    digest: bytes = b""


def using(root: Root, work: Callable[[Database], T]) -> T:
    def with_cache(database: Database) -> T:
        database.query(f"PRAGMA cache_size = -{_CACHE_KIB}")  # Each thread has a connection.
        return work(database)

    root.create()
    return derived.using(root.cache / "index.db", _SCHEMA, with_cache)


def key_of(root: Root, path: str | Path) -> str:
    """Paths beside the memory folder are kept relative, so that a project can be moved."""
    return str(path).removeprefix(path_of(root, ""))


def path_of(root: Root, key: str) -> str:
    return os.path.join(os.path.dirname(root.path), key)


def state_of(database: Database) -> tuple[int, int]:
    """What differs once any process has added, replaced or removed a file."""
    [[files, last]] = database.query(
        "SELECT (SELECT count(*) FROM files), (SELECT max(id) FROM files)"
    )
    return files, last


def erase_removed(database: Database) -> None:
    """Rewrite the database, in whose free pages and merged segments removed text lingers."""
    for table in ("words", "file_words"):
        database.query(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    database.query("VACUUM")
    database.query("PRAGMA wal_checkpoint(TRUNCATE)")


def store(database: Database, files: list[File], gone: Sequence[tuple[str, str]] = ()) -> None:
    if files or gone:
        # A power cut may cost the last batch, which is then read again.
        database.query("PRAGMA synchronous = NORMAL")
        with database.writing() as connection:
            for kind, key in [*gone, *(file[:2] for file in files)]:
                _remove(connection, kind, key)
            for file in files:
                _insert(connection, file)


def _remove(connection: sqlite3.Connection, kind: str, key: str) -> None:
    deleted = connection.execute(
        "DELETE FROM files WHERE kind = ? AND path = ? RETURNING id", (kind, key)
    )
    for [file] in deleted.fetchall():
        ids = file << FILE_SHIFT, (file + 1) << FILE_SHIFT
        sql = "SELECT symbol, body, path FROM words WHERE rowid >= ? AND rowid < ? ORDER BY rowid"
        if kind == "code" and (rows := connection.execute(sql, ids).fetchall()):
            symbols, bodies, places = zip(*rows, strict=True)
            connection.execute(
                "INSERT INTO file_words (file_words, rowid, symbol, body, path) "
                "VALUES ('delete', ?, ?, ?, ?)",
                (file, " ".join(symbols), " ".join(bodies), places[0]),
            )
        for table, column in _CHUNK_COLUMNS.items():
            connection.execute(f"DELETE FROM {table} WHERE {column} >= ? AND {column} < ?", ids)


def _insert(connection: sqlite3.Connection, file: File) -> None:
    relations = Counter(relation for chunk in file.chunks for relation, _ in chunk.links)
    counts = len(file.chunks), relations["defines"], relations["calls"], relations["imports"]
    added = connection.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (*file[:3], file.digest, *counts)
    )
    first = (added.lastrowid or 0) << FILE_SHIFT
    chunks = [*enumerate(file.chunks, first)]
    # A file's name and folder say what it is about. Those of a memory file do not.
    place = " ".join(Path(file.key).with_suffix("").parts[-2:]) if file.kind == "code" else ""
    place = searchable(place)
    connection.executemany(
        "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(id, it.symbol, *it.span, it.cell, it.status, it.body) for id, it in chunks],
    )
    connection.executemany(
        "INSERT INTO links VALUES (?, ?, ?)",
        [(id, *link) for id, chunk in chunks for link in chunk.links],
    )
    symbols = [searchable(chunk.symbol) for chunk in file.chunks]
    bodies = [searchable(chunk.body) for chunk in file.chunks]
    connection.executemany(
        "INSERT INTO words (rowid, symbol, body, path) VALUES (?, ?, ?, ?)",
        zip(count(first), symbols, bodies, repeat(place)),
    )
    if file.kind == "code" and file.chunks:
        connection.execute(
            "INSERT INTO file_words (rowid, symbol, body, path) VALUES (?, ?, ?, ?)",
            (added.lastrowid, " ".join(symbols), " ".join(bodies), place),
        )
