"""Computes the vectors of a codebase's chunks, in a process of its own so that nobody waits.

`python -m recurgent.memory.codebase.embedding ROOT` is that process. It ends when all is embedded.
"""

from __future__ import annotations

import importlib.util
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from ...errors import ProviderError
from ...notices import notice_once
from ...search import choices
from ...search.models import Embedder, setting
from ...storage.database import Database
from ...storage.locks import attempted
from . import config, tables
from .identifiers import in_words
from .root import Root

# A chunk says what it is for at its start, and the time to embed it grows with its length.
_GIST_LENGTH = 500
_SECONDS_BEFORE_RETRY = 600
_LACKING = "FROM chunks WHERE id NOT IN (SELECT id FROM vectors)"

_workers: dict[str, subprocess.Popen[bytes]] = {}


def is_on(choice: str) -> bool:
    """Whether recall goes by meaning, given the `embeddings` of a config."""
    if choice == "local":
        return choices.embeds() and importlib.util.find_spec("fastembed") is not None
    return choice == "true"


def model_for(choice: str) -> Embedder:
    """A hosted model is for the codebase that asks for it. Any other gets the default local one."""
    from ...search import hosted, local

    if choice == "local" and setting("RECURGENT_EMBEDDINGS").partition(":")[0] in hosted.SERVICES:
        return local.load_once(local.Embedder, choices.DEFAULT_MODEL)
    return choices.embedder()


def lacking(database: Database) -> tuple[int, int]:
    """How many chunks have no vector, and how many chunks there are."""
    [[done, total]] = database.query(
        "SELECT (SELECT count(*) FROM vectors), (SELECT coalesce(sum(chunks), 0) FROM files)"
    )
    return total - done, total


def after_indexing(root: Root, database: Database, choice: str) -> None:
    if choice == "true":
        embed(database, model_for(choice))
    elif is_on(choice) and lacking(database)[0]:
        start_worker(root)


def embed(database: Database, model: Embedder, seconds: float = math.inf) -> None:
    """Embed what lacks a vector, with progress. What is done when the time is up is kept."""
    from ...tools import context

    deadline = time.monotonic() + seconds
    with context.tracking("embedding code", lacking(database)[0]) as progress:
        for done in _batches(database, model, model.batch_size if seconds == math.inf else 4):
            progress(done)
            if time.monotonic() > deadline:
                break


def start_worker(root: Root) -> None:
    """Start the process that embeds, unless one is at work or the last failed a short while ago."""
    failure, worker = root.cache / "embedding.failed", _workers.get(str(root.path))
    if worker and worker.poll() is None:
        return
    if failure.exists() and time.time() - failure.stat().st_mtime < _SECONDS_BEFORE_RETRY:
        notice_once(f"{failure.read_text('utf-8')} Recalling by words alone.")
        return
    with attempted(root.cache / "embedding.lock") as is_free:
        if not is_free:
            return
    notice_once("embedding the code in the background; until then, recall goes by words", "info")
    _workers[str(root.path)] = subprocess.Popen(
        # With -P, no file of the codebase can stand in for a module.
        [sys.executable, "-P", "-m", __name__, str(root.path)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # Each keeps Ctrl-C from it: the first on POSIX, the second on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _batches(database: Database, model: Embedder, size: int) -> Iterator[int]:
    """Embeds a batch at each step, and yields how many chunks have been done."""
    from ...search.cache import embedded

    with database.writing() as connection:
        sql = "UPDATE embedder SET identity = ?1 WHERE identity != ?1"
        if connection.execute(sql, [model.identity]).rowcount:
            connection.execute("DELETE FROM vectors")
    # A batch is padded to its longest text, so texts of similar length go together.
    ids = [id for [id] in database.query(f"SELECT id {_LACKING} ORDER BY length(body)")]
    for start in range(0, len(ids), size):
        batch = ids[start : start + size]
        rows = database.query(
            f"""SELECT id, words.path, chunks.symbol, chunks.body FROM chunks
            JOIN words ON words.rowid = id WHERE id IN ({", ".join("?" * len(batch))})""",
            batch,
        )
        vectors = embedded(model, [_gist(*row[1:]) for row in rows]) if rows else ()
        with database.writing() as connection:
            connection.executemany(
                # Meanwhile, another process may have removed the chunk or changed the model.
                "INSERT OR IGNORE INTO vectors SELECT id, ? FROM chunks, embedder "
                "WHERE id = ? AND identity = ?",
                [
                    (vector.astype("<f2").tobytes(), row[0], model.identity)
                    for row, vector in zip(rows, vectors, strict=True)
                ],
            )
        yield start + len(batch)


def _gist(place: str, symbol: str, body: str) -> str:
    """What the model reads of a chunk: without punctuation, as it was trained on prose."""
    return f"{in_words(place)}: {in_words(symbol)}. {in_words(body)[:_GIST_LENGTH]}"


def _work(root: Root, database: Database) -> None:
    choice = config.load(root).index.embeddings
    if is_on(choice):
        model = model_for(choice)
        for _ in _batches(database, model, model.batch_size):
            if not database.path.exists() or config.load(root).index.embeddings != choice:
                return


def _main(root: Root) -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    if root.cache.exists():
        with attempted(root.cache / "embedding.lock", 1) as is_alone:
            try:
                if is_alone:
                    tables.using(root, lambda database: _work(root, database))
            except Exception as error:  # Nobody reads this process's output.
                is_known = isinstance(error, ProviderError)
                cause = str(error) if is_known else f"Embedding the code failed: {error}."
                (root.cache / "embedding.failed").write_text(cause, "utf-8")


if __name__ == "__main__":
    _main(Root(sys.argv[1]))
