"""Which chunks are near a query in meaning. No recall waits for the code to be embedded."""

from __future__ import annotations

import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

from ...errors import ProviderError
from ...notices import notice_once
from ...search import choices
from ...search.index import LEAST_SIMILARITY
from ...search.models import Embedder, setting
from ...storage.database import Database
from ...storage.redaction import redact_secrets
from . import embedding, tables
from .root import Root

if TYPE_CHECKING:
    from ...search.models import Vectors

# With more than this share still to embed, meaning would favour the part that is done.
_MOST_LACKING = 0.05
# A recall itself embeds up to this many chunks, as an edit leaves, for up to this many seconds.
_FEW, _SECONDS_FOR_FEW = 500, 0.1
_QUERY_LENGTH = 1000


class Nearness(NamedTuple):
    """How near in meaning the chunks are to one query."""

    #: From 0 to 1, for the nearest chunks.
    scores: dict[int, float]
    #: The chunks that have no vector yet, of which meaning says nothing.
    lacking: frozenset[int]


class _Space(NamedTuple):
    """The chunks' vectors in memory, with the state of the index that they were read in."""

    state: tuple[object, ...]
    ids: list[int]
    matrix: Vectors
    lacking: frozenset[int]


_spaces: weakref.WeakKeyDictionary[Database, _Space] = weakref.WeakKeyDictionary()
_models: dict[tuple[str, str], Future[Embedder]] = {}


def nearest(root: Root, database: Database, choice: str, query: str, limit: int) -> Nearness | None:
    """The chunks nearest to a query. None until the model and vectors are ready, or on failure."""
    try:
        if not (embedding.is_on(choice) and (model := _ready_model(root, database, choice))):
            return None
        from ...search.cache import embedded

        space = _space(database)
        [wanted] = embedded(model, [redact_secrets(query)[:_QUERY_LENGTH]], are_queries=True)
    except ProviderError as error:
        notice_once(f"{error} Recalling by words alone.")
        return None
    # `einsum` stays in this thread, whereas `@` wakes a pool that then spins.
    import numpy as np

    cosines = np.einsum("ij,j->i", space.matrix, wanted)
    best = np.argpartition(-cosines, min(limit, len(cosines)) - 1)[:limit]
    near = {space.ids[at]: float(cosines[at]) for at in best}
    low, high = max(min(near.values()) * (len(near) == limit), LEAST_SIMILARITY), max(near.values())
    scores = {id: (cosine - low) / (high - low) for id, cosine in near.items() if cosine > low}
    return Nearness(scores, space.lacking)


def _ready_model(root: Root, database: Database, choice: str) -> Embedder | None:
    """The model, once it is loaded and has embedded nearly all. It starts on the rest."""
    lacking, total = embedding.lacking(database)
    # A model that has made vectors needs no download, and one that is off says so at once.
    is_near = lacking < total and lacking <= max(_FEW, _MOST_LACKING * total)
    model = _loaded(choice) if is_near or not choices.embeds() else None
    if model and model.identity != database.query("SELECT identity FROM embedder")[0][0]:
        model, lacking = None, total
    if model and 0 < lacking <= _FEW:
        embedding.embed(database, model, _SECONDS_FOR_FEW)
        lacking, total = embedding.lacking(database)
    if lacking:
        embedding.start_worker(root)
    return model if lacking <= _MOST_LACKING * total else None


def _loaded(choice: str) -> Embedder | None:
    """The model. A server's threads get None while it loads, and a command's thread waits."""
    if threading.current_thread() is threading.main_thread():
        return embedding.model_for(choice)
    key = choice, setting("RECURGENT_EMBEDDINGS")
    if key not in _models:
        _models[key] = ThreadPoolExecutor(1).submit(embedding.model_for, choice)
    if not (loading := _models[key]).done():
        return None
    if loading.exception():
        del _models[key]
    return loading.result()


def _space(database: Database) -> _Space:
    """The vectors as one matrix, for which only the new ones are read."""
    import numpy as np

    [[identity]] = database.query("SELECT identity FROM embedder")
    state = identity, tables.state_of(database), embedding.lacking(database)
    if (old := _spaces.get(database)) and old.state == state:
        return old
    rows = dict(zip(old.ids, old.matrix, strict=True)) if old and old.state[0] == identity else {}
    chunks = [id for [id] in database.query("SELECT id FROM chunks")]
    first = min((id for id in chunks if id not in rows), default=2**62)
    for id, vector in database.query("SELECT * FROM vectors WHERE id >= ?", [first]):
        rows[id] = np.frombuffer(vector, "<f2")
    ids = [id for id in chunks if id in rows]
    matrix = np.array([rows[id] for id in ids], np.float32)
    _spaces[database] = space = _Space(state, ids, matrix, frozenset(chunks).difference(ids))
    return space
