"""The index of code and of memory files, and keeping it up to date. All of it is derived."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count, repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...notices import notice_once
from ...search import derived
from ...search.words import TOKENIZER, storable
from ...storage.database import Database
from ...storage.files import read_text, stamp_of
from ...storage.folders import FILE_LIMIT
from . import config, meaning, sources
from .chunks import Chunk, chunks_of
from .identifiers import searchable
from .languages import required, source_text
from .root import Root
from .walk import suffix_of, walk

T = TypeVar("T")

#: A chunk's id is its file's, shifted by this, plus its place in the file. No id is used twice.
FILE_SHIFT = 24

SUMMARY = (
    "{path}: {files:,} files ({changed:,} read, {removed:,} removed), {chunks:,} chunks, "
    "{symbols:,} symbols, {calls:,} calls, {imports:,} imports"
)

_BATCH_BYTES = 4 * 2**20
_CACHE_KIB = 32 * 2**10
_COUNTED = ("chunks", "symbols", "calls", "imports")
_CHUNK_COLUMNS = {"chunks": "id", "links": "chunk", "words": "rowid", "gists": "id"}
_SCHEMA = f"""
    -- Decoded by chardet. Any change to this schema, even to a comment, rebuilds the index.
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, path TEXT, stamp TEXT,
        chunks INTEGER, symbols INTEGER, calls INTEGER, imports INTEGER, UNIQUE (kind, path)
    );
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY, symbol TEXT, first INTEGER, last INTEGER, status TEXT, body TEXT
    );
    CREATE TABLE links (
        chunk INTEGER, relation TEXT, name TEXT, PRIMARY KEY (chunk, relation, name)
    ) WITHOUT ROWID;
    CREATE INDEX links_by_name ON links (name, relation);
    CREATE VIRTUAL TABLE words USING fts5(symbol, path, body, tokenize="{TOKENIZER}");
    -- It keeps no text. To remove a file from it, the text is put together again from `words`.
    CREATE VIRTUAL TABLE file_words USING fts5(
        symbol, path, body, tokenize="{TOKENIZER}", content=''
    );
    {meaning.SCHEMA}
    -- A batch then makes one segment, and not several to be merged.
    INSERT INTO words (words, rank) VALUES ('hashsize', {4 * _BATCH_BYTES});
    INSERT INTO file_words (file_words, rank) VALUES ('hashsize', {4 * _BATCH_BYTES});
"""


class Update(NamedTuple):
    """What one pass did. Its paths are absolute."""

    path: str
    changed: list[str]
    removed: list[str]
    #: The files, chunks, symbols, calls and imports that the index now holds under `path`.
    totals: dict[str, int]
    is_embedded: bool

    def counts(self) -> dict[str, Any]:
        embedded = self.totals["chunks"] if self.is_embedded else 0
        done = {"embedded": embedded, "changed": len(self.changed), "removed": len(self.removed)}
        return {"path": self.path, **self.totals, **done}

    def __str__(self) -> str:
        return SUMMARY.format(**self.counts())


class _File(NamedTuple):
    kind: str
    key: str
    stamp: str
    chunks: list[Chunk]


def using(root: Root, work: Callable[[Database], T]) -> T:
    root.create()
    return derived.using(root.cache / "index.db", _SCHEMA, work)


def key_of(root: Root, path: str | Path) -> str:
    """Paths beside the memory folder are kept relative, so that a project can be moved."""
    return str(path).removeprefix(path_of(root, ""))


def path_of(root: Root, key: str) -> str:
    return os.path.join(os.path.dirname(root.path), key)


def update(
    root: Root, top: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> Update:
    """Read what has changed under `top`. What an interruption leaves is kept."""
    required("tree_sitter")
    top = Path(os.path.realpath(os.path.expanduser(top)))
    embeds = config.load(root).index.embeddings
    found = {key_of(root, path): _stamp(status) for path, status in walk(root, top)}

    def work(database: Database) -> Update:
        known = {file["path"]: file["stamp"] for file in _files_under(database, root, top)}
        removed = sorted(known.keys() - found.keys())
        changed = [key for key, stamp in found.items() if known.get(key) != stamp]
        _store(database, [], [("code", key) for key in removed])
        batch, size = [], 0
        for done, key in enumerate(changed, 1):
            batch.append(file := _code_file(root, key, found[key]))
            size += sum(len(chunk.body) for chunk in file.chunks)
            if size > _BATCH_BYTES or done == len(changed):
                _store(database, batch)
                batch, size = [], 0
            progress(done, len(changed))
        if embeds:
            meaning.embed(database)
        files = _files_under(database, root, top)
        return Update(
            str(top),
            [path_of(root, key) for key in changed],
            [path_of(root, key) for key in removed],
            {"files": len(files)} | {name: sum(file[name] for file in files) for name in _COUNTED},
            embeds,
        )

    return using(root, work)


def refresh_memory(root: Root, database: Database, kinds: Iterable[sources.Files]) -> None:
    """Read the memory files that have changed."""
    # Every other kind sorts after `code`, and `!=` would read each row.
    rows = database.query("SELECT kind, path, stamp FROM files WHERE kind > 'code'")
    known = {(kind, key): stamp for kind, key, stamp in rows}
    changed = []
    for source in kinds:
        for path in source.paths(root):
            with contextlib.suppress(OSError):
                key, stamp = key_of(root, path), _stamp(os.stat(path))
                if known.pop((source.kind, key), None) != stamp and storable(key) == key:
                    changed.append(_File(source.kind, key, stamp, _passages(source, path)))
    _store(database, changed, [*known])


def _stamp(status: os.stat_result) -> str:
    return str(stamp_of(status))


def _files_under(database: Database, root: Root, top: Path) -> list[sqlite3.Row]:
    prefix = os.path.join(top, "")
    rows = database.query("SELECT * FROM files WHERE kind = 'code'")
    return [row for row in rows if f"{path_of(root, row['path'])}{os.sep}".startswith(prefix)]


def _code_file(root: Root, key: str, stamp: str) -> _File:
    path = Path(path_of(root, key))
    try:
        text = source_text(path.read_bytes())
    except OSError as error:
        notice_once(f"{path} is left out: {error.strerror}")
        text = stamp = ""
    return _File("code", key, stamp, chunks_of(text, suffix_of(key)))


def _passages(source: sources.Files, path: Path) -> list[Chunk]:
    try:
        passages = source.passages(path, read_text(path, FILE_LIMIT)) if path.is_file() else ()
        return [
            Chunk(storable(title), span, storable(body), status=status)
            for title, body, span, status in passages
        ]
    except (OSError, ValueError) as error:
        notice_once(f"{path} is left out of recalls: {error}")
        return []


def _store(database: Database, files: list[_File], gone: Sequence[tuple[str, str]] = ()) -> None:
    if files or gone:
        # A power cut may cost the last batch, which is then read again.
        database.query("PRAGMA synchronous = NORMAL")
        database.query(f"PRAGMA cache_size = -{_CACHE_KIB}")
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


def _insert(connection: sqlite3.Connection, file: _File) -> None:
    relations = Counter(relation for chunk in file.chunks for relation, _ in chunk.links)
    counts = len(file.chunks), relations["defines"], relations["calls"], relations["imports"]
    added = connection.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*file[:3], *counts)
    )
    first = (added.lastrowid or 0) << FILE_SHIFT
    chunks = [*enumerate(file.chunks, first)]
    # A file's name and folder say what it is about. Those of a memory file do not.
    place = " ".join(Path(file.key).with_suffix("").parts[-2:]) if file.kind == "code" else ""
    place = searchable(place)
    connection.executemany(
        "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
        [(id, chunk.symbol, *chunk.span, chunk.status, chunk.body) for id, chunk in chunks],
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
