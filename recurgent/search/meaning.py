"""The vectors of an index, kept in memory and brought up to date when it is searched."""

from __future__ import annotations

import re
import time
import weakref
from collections.abc import Collection, Iterator

import numpy as np

from ..errors import ProviderError
from ..storage.database import Database
from ..threads import ProcessLock
from ..tools import context
from .cache import embedded
from .hosted import shown_to
from .models import Embedder, Vectors

#: In characters: about as much as small models were trained to read.
PASSAGE = 1000
_VISIBLE = re.compile(r"\S")

_spaces: weakref.WeakKeyDictionary[Database, dict[str, _Space]] = weakref.WeakKeyDictionary()


def similarities(
    database: Database,
    table: str,
    model: Embedder,
    query: str,
    allowed: Collection[int] | None,
    patience: float,
) -> dict[int, float]:
    """The cosine of `query` and each document's nearest passage."""
    ids, starts, matrix = caught_up(database, table, model, patience)
    if not ids:
        return {}
    [wanted] = embedded(model, [shown_to(model, query)[:PASSAGE]], are_queries=True)
    if len(wanted) != matrix.shape[1]:
        raise ProviderError("The model's vectors changed in length. Delete embeddings.db.")
    nearest = zip(ids, np.maximum.reduceat(matrix @ wanted, starts).tolist(), strict=True)
    return {id: cosine for id, cosine in nearest if allowed is None or id in allowed}


def caught_up(
    database: Database, table: str, model: Embedder, patience: float
) -> tuple[list[int], list[int], Vectors]:
    """The documents' ids, and the row of the matrix at which each one's passages start.

    Raises ProviderError after `patience` seconds of embedding. What was done by then is kept.
    """
    spaces = _spaces.setdefault(database, {})
    if table not in spaces or spaces[table].identity != model.identity:
        spaces[table] = _Space(model.identity)
    space = spaces[table]
    with space.lock():
        space.update(database, table, model, time.monotonic() + patience)
        return space.ids, space.starts, space.matrix


class _Space:
    """The vectors of one table's passages under one model, as a matrix."""

    def __init__(self, identity: str) -> None:
        self.identity, self.lock = identity, ProcessLock()
        self.ids: list[int] = []
        self.starts: list[int] = []
        self.matrix: Vectors = np.empty((0, 0), np.float32)
        self._state: tuple[object, ...] = ()
        # The key is a document's stamp, which is new whenever a document is put.
        self._vectors: dict[int, Vectors] = {}

    def update(self, database: Database, table: str, model: Embedder, deadline: float) -> None:
        state = tuple(database.query(f"SELECT count(*), total(stamp) FROM {table}")[0])
        if state == self._state:
            return
        rows = database.query(f"SELECT id, stamp FROM {table}")
        texts = {
            stamp: [passage for [text] in found for passage in passages(shown_to(model, text))]
            for id, stamp in rows
            if stamp not in self._vectors
            for found in [database.query(f"SELECT text FROM {table} WHERE id = ?", [id])]
        }
        self._embed(texts, model, deadline)
        kept = [(id, stamp) for id, stamp in rows if len(self._vectors[stamp])]
        blocks = [self._vectors[stamp] for _, stamp in kept]
        if len({block.shape[1] for block in blocks}) > 1:
            raise ProviderError("The model's vectors changed in length. Delete embeddings.db.")
        bounds = np.cumsum([0, *map(len, blocks)]).tolist()
        self.ids, self.starts = [id for id, _ in kept], bounds[:-1]
        self.matrix = np.concatenate(blocks) if blocks else np.empty((0, 0), np.float32)
        # Views of the matrix, so that each vector is held once.
        self._vectors = {
            stamp: self.matrix[bounds[at] : bounds[at + 1]] for at, (_, stamp) in enumerate(kept)
        }
        self._state = state

    def _embed(self, texts: dict[int, list[str]], model: Embedder, deadline: float) -> None:
        # A batch is padded to its longest text, so texts of similar length go together.
        waiting = sorted({passage for each in texts.values() for passage in each}, key=len)
        done: dict[str, Vectors] = {}
        with context.tracking("embedding passages", len(waiting)) as progress:
            for start in range(0, len(waiting), model.batch_size):
                if time.monotonic() > deadline:
                    raise ProviderError(
                        f"{start:,} of {len(waiting):,} new passages are embedded so far; each "
                        "search goes on with the rest."
                    )
                batch = waiting[start : start + model.batch_size]
                done |= zip(batch, embedded(model, batch), strict=True)
                progress(len(done))
        for stamp, each in texts.items():
            self._vectors[stamp] = np.array([done[passage] for passage in each], np.float32)


def passages(text: str) -> Iterator[str]:
    """Cut at paragraphs if possible, so that an edit leaves most passages as they were."""
    text, start = text.rstrip(), 0
    while first := _VISIBLE.search(text, start):
        start, end = first.start(), len(text)
        if end > (last := start + PASSAGE):
            cuts = (text.rfind(gap, last - PASSAGE // 2, last) for gap in ("\n\n", "\n", ". ", " "))
            end = next((cut + 1 for cut in cuts if cut > 0), last)
        yield text[start:end].rstrip()
        start = end
