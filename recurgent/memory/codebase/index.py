"""Keeps the index of code and of memory files in step with the files."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UsageError
from ...notices import notice_once
from ...search.words import storable
from ...storage import file_secrets
from ...storage.database import Database
from ...storage.files import Stamp, read_text, stamp_of
from ...storage.folders import FILE_LIMIT
from . import config, embedding, languages, scope, sources, tables
from .chunks import Chunk, chunks_of
from .file_kinds import is_indexed, suffix_of
from .root import Root
from .tables import File, key_of, path_of
from .walk import Listing, is_settled, stamps_of

Progress = Callable[[int, int], None]

SUMMARY = (
    "{path}: {files:,} files ({changed:,} read, {removed:,} removed), {chunks:,} chunks, "
    "{symbols:,} symbols, {calls:,} calls, {imports:,} imports"
)

_COUNTED = ("chunks", "symbols", "calls", "imports")
# Most of a notebook is its outputs, which are not indexed.
_NOTEBOOK_ALLOWANCE = 32


class Update(NamedTuple):
    """What one pass did. Its paths are absolute."""

    path: str
    changed: list[str]
    removed: list[str]
    #: The files, chunks, symbols, calls and imports that the index now holds under `path`.
    totals: dict[str, int]
    embedded: int

    def counts(self) -> dict[str, Any]:
        done = {"changed": len(self.changed), "removed": len(self.removed)}
        return {"path": self.path, **self.totals, "embedded": self.embedded, **done}

    def __str__(self) -> str:
        return SUMMARY.format(**self.counts())


class _Seen:
    """What this process last saw of the files, so that a recall need only compare their stamps."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.listings: dict[Path, Listing] = {}
        self.state: object = None


_seen: weakref.WeakKeyDictionary[Database, _Seen] = weakref.WeakKeyDictionary()


def update(
    root: Root, top: Path, progress: Progress = lambda done, total: None, is_lasting: bool = True
) -> Update:
    """Read what has changed under `top`. What an interruption leaves is kept.

    Recalls then keep it up to date: all of them if `is_lasting`, or else those that may index it.
    """
    languages.required("tree_sitter")
    top, settings = Path(os.path.realpath(os.path.expanduser(top))), config.load(root).index
    if not (top.is_dir() or (top.is_file() and is_indexed(str(top)))):
        raise UsageError(f"{top} is neither a folder nor a file of code or text. Name one.")

    def work(database: Database) -> Update:
        paths = Listing(root, top, settings).paths
        _add_top(root, database, top, paths, is_lasting)
        stamps = dict(zip(paths, stamps_of(paths), strict=True))
        changed, removed = _sync(root, database, stamps, _files(root, database, top), progress)
        embedding.after_indexing(root, database, settings.embeddings)
        files = _files(root, database, top).values()
        totals = {name: sum(file[name] for file in files) for name in (*_COUNTED, "embedded")}
        embedded = totals.pop("embedded")
        return Update(str(top), changed, removed, {"files": len(files)} | totals, embedded)

    return tables.using(root, work)


def refresh_code(
    root: Root, database: Database, settings: config.Index, progress: Progress
) -> None:
    """Read what has changed in all that was indexed, or index the project if nothing was."""
    seen = _seen.setdefault(database, _Seen())
    with seen.lock:
        kept = {top: each for top, each in seen.listings.items() if each.is_current(settings)}
        tops = _tops(root, database)
        seen.listings = {top: kept.get(top) or Listing(root, top, settings) for top in tops}
        paths = [*itertools.chain.from_iterable(each.paths for each in seen.listings.values())]
        stamps = stamps_of(paths)
        if seen.state != (state := (tables.state_of(database), settings, paths, stamps)):
            is_final, known = all(map(is_settled, stamps)), _files(root, database, None)
            _sync(root, database, dict(zip(paths, stamps, strict=True)), known, progress)
            seen.state = state if is_final else None


def refresh_memory(root: Root, database: Database, kinds: Iterable[sources.Files]) -> None:
    """Read the memory files that have changed."""
    # Every other kind sorts after `code`, and `!=` would read each row.
    rows = database.query("SELECT kind, path, stamp FROM files WHERE kind > 'code'")
    known = {(kind, key): stamp for kind, key, stamp in rows}
    changed = []
    for source in kinds:
        for path in source.paths(root):
            with contextlib.suppress(OSError):
                key, stamp = key_of(root, path), str(stamp_of(os.stat(path)))
                if known.pop((source.kind, key), None) != stamp and storable(key) == key:
                    changed.append(File(source.kind, key, stamp, _passages(source, path)))
    tables.store(database, changed, [*known])


def _tops(root: Root, database: Database) -> list[Path]:
    if not languages.are_installed():
        notice_once("Recalling code needs the `code` extra: pip install '.[code]'")
        return []
    rows = database.query("SELECT path, permit FROM tops")
    if not rows and (folder := scope.default_folder(root)):
        _add_top(root, database, folder, [], True)
        return [folder]
    tops = [(Path(path_of(root, key)), permit) for key, permit in rows]
    for top in (top for top, _ in tops if not top.exists()):
        notice_once(f"{top} was indexed and is gone. If it moved, run `recurgent index` there.")
    ours = _permit(root)
    return [top for top, permit in tops if permit == ours or scope.may_index(root, top.resolve())]


def _permit(root: Root) -> str:
    """A mark that differs in a copy, so that a cloned index can name no folder outside it."""
    return str(root.cache.stat().st_ino)


def _add_top(root: Root, database: Database, top: Path, paths: list[str], is_lasting: bool) -> None:
    """List `top` as indexed, in place of those within it, unless one above it has its files."""
    key, settings = key_of(root, os.path.join(top, "")), config.load(root).index
    others = {each: Path(path_of(root, each)) for [each] in database.query("SELECT path FROM tops")}
    above = (each for each in others.values() if each in top.parents)
    is_needed = not any({*paths} <= {*Listing(root, each, settings).paths} for each in above)
    with database.writing() as connection:
        within = [[each] for each, path in others.items() if top in path.parents]
        connection.executemany("DELETE FROM tops WHERE path = ?", within)
        if is_needed:
            permit = _permit(root) if is_lasting else ""
            sql = f"INSERT OR {'REPLACE' if is_lasting else 'IGNORE'} INTO tops VALUES (?, ?)"
            connection.execute(sql, (key, permit))


def _files(root: Root, database: Database, top: Path | None) -> dict[str, sqlite3.Row]:
    """The indexed files of code, by their paths. Those under `top` come with more counts."""
    embedded = f"""(SELECT count(*) FROM vectors WHERE vectors.id
        BETWEEN files.id << {tables.FILE_SHIFT} AND ((files.id + 1) << {tables.FILE_SHIFT}) - 1)"""
    sql = f"SELECT *, {embedded if top else 0} AS embedded FROM files WHERE kind = 'code'"
    prefix, base = os.path.join(top or "", ""), path_of(root, "")
    rows = {os.path.join(base, row["path"]): row for row in database.query(sql)}
    return {path: row for path, row in rows.items() if f"{path}{os.sep}".startswith(prefix)}


def _sync(
    root: Root,
    database: Database,
    stamps: dict[str, Stamp | None],
    known: dict[str, sqlite3.Row],
    progress: Progress,
) -> tuple[list[str], list[str]]:
    """Make the `known` files agree with `stamps`, and give the paths changed and removed."""
    limit, found = config.load(root).index.max_file_size, {}
    for path, stamp in stamps.items():
        allowance = _NOTEBOOK_ALLOWANCE if path.endswith(languages.NOTEBOOK) else 1
        if stamp and stamp[2] > limit * allowance:
            notice_once(f"{path} is left out: it is larger than max_file_size in {root.config}")
        elif stamp:
            found[path] = stamp
    removed = sorted(known.keys() - found.keys())
    tables.store(database, [], [("code", key_of(root, path)) for path in removed])
    if any(map(os.path.isfile, removed)):  # It is now ignored, perhaps for what it holds.
        tables.erase_removed(database)
    due = [path for path in found if path not in known or known[path]["stamp"] != str(found[path])]
    changed, touched, batch, size = [], [], [], 0
    for done, path in enumerate(due, 1):
        row = known.get(path)
        file = _read(path, key_of(root, path), found[path], row["digest"] if row else None)
        if row and file.digest == row["digest"]:
            touched.append((file.stamp, row["id"]))
        else:
            changed.append(path)
            batch.append(file)
            size += sum(len(chunk.body) for chunk in file.chunks)
        if size > tables.BATCH_BYTES or done == len(due):
            tables.store(database, batch)
            batch, size = [], 0
        progress(done, len(due))
    if touched:
        with database.writing() as connection:
            connection.executemany("UPDATE files SET stamp = ? WHERE id = ?", touched)
    return changed, removed


def _read(path: str, key: str, stamp: Stamp, known_digest: bytes | None) -> File:
    """The file, with no chunks if it is unchanged, and no stamp if it must be read again."""
    kept, digest, chunks = str(stamp) if is_settled(stamp) else "", b"", []
    try:
        data = Path(path).read_bytes()
        digest = hashlib.sha256(data).digest()
        # A file without an ending may be a compiled program.
        if digest != known_digest and (suffix_of(path) or b"\0" not in data):
            chunks = chunks_of(languages.source_text(data), path)
    except OSError as error:
        notice_once(f"{path} is left out: {error.strerror}")
        kept = ""
    except ValueError as error:
        notice_once(f"{path} is left out: {error}")
    return File("code", key, kept, chunks, digest)


def _passages(source: sources.Files, path: Path) -> list[Chunk]:
    try:
        passages = source.passages(path, read_text(path, FILE_LIMIT)) if path.is_file() else ()
        return [
            Chunk(_masked(title), span, _masked(body), status=status)
            for title, body, span, status in passages
        ]
    except (OSError, ValueError) as error:
        notice_once(f"{path} is left out of recalls: {error}")
        return []


def _masked(text: str) -> str:
    secrets = file_secrets.unnamed(text) + file_secrets.named(text, is_settings=False)
    return storable(file_secrets.masked(text, secrets))
