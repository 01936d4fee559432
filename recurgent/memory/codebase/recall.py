"""One recall over every kind of memory: offline, and the same for the same memory."""

from __future__ import annotations

import os
from typing import Literal

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...notices import notice_once
from ...project import working_folder
from ...search import excerpt
from ...search.words import fold, storable, telling
from ...storage.database import Database
from . import config, episode_source, episodes, graph, index, ranking, sources
from .domain.passages import RULES
from .languages import GRAMMARS
from .reflective import FACTS, LESSONS
from .root import Root
from .skills import SKILLS
from .walk import suffix_of

_PREVIEW = 200
_BEST_SEARCHED, _STEM = 0.5, 5


class Context(BaseModel):
    callers: list[str]
    callees: list[str]
    referenced_by: list[str]
    references: list[str]
    imports: list[str] = Field(description="Those of its file.")


class Hit(BaseModel):
    id: str
    path: str = Field(description="Relative to the working directory, if it is within it.")
    line: int
    span: tuple[int, int] = Field(description="The first and last line. For an episode, its id.")
    symbol: str | None = Field(description="A definition, heading or title.")
    preview: str
    body: str
    score: float = Field(description="From 0 to 1. Compares hits within one recall only.")
    source: sources.Kind
    status: Literal["accepted", "proposed"] | None = Field(default=None, description="Of a rule.")
    context: Context | None = Field(default=None, description="Of code: neighbours, by name.")


def recall(root: Root, query: str, limit: int) -> list[Hit]:
    """The best hits first. Nothing is recorded."""
    query = storable(query)

    def work(database: Database) -> list[Hit]:
        index.refresh_memory(root, database, (FACTS, LESSONS, SKILLS, RULES))
        return _indexed(root, database, query, limit)

    hits = index.using(root, work)
    room = max(limit // 4, limit - len(hits))
    searched = [
        _hit("episode", str(root.episodes), passage, query, _coverage(passage, query))
        for passage in (episode_source.search(root, query, room) if room else ())
    ]
    hits = sorted(hits + searched[:room], key=lambda hit: -hit.score)
    return _accepted_first(hits[:limit])


def record(root: Root, id: str, query: str, hits: list[Hit], synthesized: bool) -> None:
    """Log a recall as an episode. If that fails, the caller still gets the hits."""
    try:
        episodes.append(root, "query_issued", id=id, text=query)
        ids = [hit.id for hit in hits]
        episodes.append(root, "answer_returned", id=id, chunk_ids=ids, synthesized=synthesized)
        episodes.touch(root, [hit.line for hit in hits if hit.source == "episode"])
    except (UsageError, OSError) as error:
        notice_once(f"a recall was not recorded: {error}")


def _indexed(root: Root, database: Database, query: str, limit: int) -> list[Hit]:
    ranked = ranking.ranked(database, query, config.load(root).index.embeddings)
    hits = []
    for score, key, id, kind in ranked[:limit]:
        sql = "SELECT symbol, body, first, last, status FROM chunks WHERE id = ?"
        for symbol, body, first, last, status in database.query(sql, [id]):
            passage = sources.Passage(symbol, body, (first, last), status)
            hits.append(hit := _hit(kind, index.path_of(root, key), passage, query, score))
            if kind == "code" and suffix_of(key) in GRAMMARS:
                hit.context = Context(**graph.context(database, id, symbol))
    return hits


def _hit(kind: sources.Kind, path: str, passage: sources.Passage, query: str, score: float) -> Hit:
    path = path.removeprefix(os.path.join(working_folder(), ""))
    first, last = passage.span
    return Hit(
        id=f"{path}:{first}-{last}",
        path=path,
        line=first,
        span=passage.span,
        symbol=passage.title or None,
        preview=" ".join(excerpt(passage.body, query, _PREVIEW).split()),
        body=passage.body,
        score=round(score, 4),
        source=kind,
        status=passage.status,
    )


def _coverage(passage: sources.Passage, query: str) -> float:
    stems = {word[:_STEM] for word in telling(query)}
    text = fold(f"{passage.title} {passage.body}")
    return _BEST_SEARCHED * sum(stem in text for stem in stems) / max(len(stems), 1)


def _accepted_first(hits: list[Hit]) -> list[Hit]:
    """The rules trade places, and the scores that go with those places."""
    rules = iter(sorted((hit for hit in hits if hit.status), key=lambda h: h.status != "accepted"))
    return [next(rules).model_copy(update={"score": h.score}) if h.status else h for h in hits]
