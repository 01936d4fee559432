"""One recall over every kind of memory: offline, and the same for the same memory."""

from __future__ import annotations

import functools
import os
from typing import Literal

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...notices import notice_once
from ...project import working_folder
from ...search import excerpt
from ...search.words import fold, stems_of, storable
from ...storage.database import Database
from ...tools import context
from . import config, episode_source, episodes, graph, index, meaning, ranking, sources, tables
from .domain.passages import RULES
from .file_kinds import suffix_of
from .languages import GRAMMARS, NOTEBOOK
from .reflective import FACTS, LESSONS
from .root import Root
from .skills import SKILLS

#: How many callers, and neighbours of each other sort, a hit lists unless more are asked for.
NEIGHBOURS = 8

_PREVIEW = 200
_BEST_SEARCHED, _STEM = 0.5, 5


class Context(BaseModel):
    callers: list[str]
    callees: list[str]
    referenced_by: list[str]
    references: list[str]
    imports: list[str] = Field(description="Those of its file.")
    totals: dict[str, int] = Field(
        description="The full length of each of these lists that is cut."
    )
    more: str | None = Field(description="How to get the rest, if a list is cut.")


class Hit(BaseModel):
    id: str
    path: str = Field(description="Relative to the working directory, if it is within it.")
    line: int
    span: tuple[int, int] = Field(description="The first and last line. For an episode, its id.")
    matched_line: int = Field(description="The line that has most of the query.")
    cell: int | None = Field(
        default=None, description="Of a notebook, from 1. Lines are then counted within it."
    )
    symbol: str | None = Field(description="A definition, heading or title.")
    preview: str
    body: str
    score: float = Field(description="From 0 to 1. Compares hits within one recall only.")
    source: sources.Kind
    status: Literal["accepted", "proposed"] | None = Field(default=None, description="Of a rule.")
    context: Context | None = Field(default=None, description="Of code: neighbours, by name.")


def recall(root: Root, query: str, limit: int, neighbours: int = NEIGHBOURS) -> list[Hit]:
    """The best hits first, from the files as they are now. Nothing is recorded."""
    query = storable(query)
    stems = stems_of(query, _STEM)

    def work(database: Database) -> list[Hit]:
        settings = refresh(root, database)
        nearest = functools.partial(meaning.nearest, root, database, settings.embeddings)
        hits = []
        for score, key, id, kind in ranking.ranked(database, query, limit, nearest):
            sql = "SELECT symbol, body, first, last, status, cell FROM chunks WHERE id = ?"
            for symbol, body, first, last, status, cell in database.query(sql, [id]):
                passage = sources.Passage(symbol, body, (first, last), status)
                hits.append(
                    hit := _hit(kind, tables.path_of(root, key), passage, stems, score, cell)
                )
                if kind == "code" and suffix_of(key) in (*GRAMMARS, NOTEBOOK, ""):
                    hit.context = _context(graph.context(database, id, symbol, key), neighbours)
        return hits

    hits = tables.using(root, work)
    can_win = len(hits) < limit or hits[-1].score < _BEST_SEARCHED
    room = max(limit // 4, limit - len(hits)) if can_win else 0
    searched = [
        _hit("episode", str(root.episodes), passage, stems, _coverage(passage, stems))
        for passage in (episode_source.search(root, query, room) if room else ())
    ]
    hits = sorted(hits + searched[:room], key=lambda hit: -hit.score)
    return _accepted_first(hits[:limit])


def refresh(root: Root, database: Database) -> config.Index:
    """Bring the index up to date with every file, and give the settings that were used."""
    settings = config.load(root).index
    index.refresh_memory(root, database, (FACTS, LESSONS, SKILLS, RULES))
    index.refresh_code(root, database, settings, context.progress)
    return settings


def record(root: Root, id: str, query: str, hits: list[Hit], synthesized: bool) -> None:
    """Log a recall as an episode. If that fails, the caller still gets the hits."""
    try:
        episodes.append(root, "query_issued", id=id, text=query)
        ids = [hit.id for hit in hits]
        episodes.append(root, "answer_returned", id=id, chunk_ids=ids, synthesized=synthesized)
        episodes.touch(root, [hit.line for hit in hits if hit.source == "episode"])
    except (UsageError, OSError) as error:
        notice_once(f"a recall was not recorded: {error}")


def _context(lists: dict[str, list[str]], room: int) -> Context:
    totals = {sort: len(names) for sort, names in lists.items() if len(names) > room}
    more = f"Recall with neighbours={max(totals.values())} for the rest." if totals else None
    return Context(**{sort: each[:room] for sort, each in lists.items()}, totals=totals, more=more)


def _hit(
    kind: sources.Kind,
    path: str,
    passage: sources.Passage,
    stems: set[str],
    score: float,
    cell: int | None = None,
) -> Hit:
    path = path.removeprefix(os.path.join(working_folder(), "")).replace(os.sep, "/")
    first, last = passage.span
    matched = _matched(passage.body, stems)
    return Hit(
        id=f"{path}:{f'cell {cell}:' if cell else ''}{first}-{last}",
        path=path,
        line=first,
        span=passage.span,
        matched_line=min(first + matched, last),
        cell=cell,
        symbol=passage.title or None,
        preview=_preview(passage.body, matched, stems),
        body=passage.body,
        score=round(score, 4),
        source=kind,
        status=passage.status,
    )


def _matched(body: str, stems: set[str]) -> int:
    """The line, from 0, with most of the query. A word that many lines have counts for less."""
    folded = fold(body)
    lines, scores = folded.split("\n"), {0: 0.0}
    for stem in sorted(filter(folded.__contains__, stems)):
        having = [at for at, line in enumerate(lines) if stem in line]
        for at in having:
            scores[at] = scores.get(at, 0) + len(having) ** -0.5
    return max(sorted(scores), key=scores.__getitem__)


def _preview(body: str, matched: int, stems: set[str]) -> str:
    """A short body whole, and a longer one from the line that matched."""
    line, *rest = [body] if len(body) <= _PREVIEW else body.split("\n")[matched:]
    if len(line) > _PREVIEW:
        line = excerpt(line, " ".join(stems), _PREVIEW)
    return " ".join(" ".join([line, *rest])[: 2 * _PREVIEW].split())[:_PREVIEW]


def _coverage(passage: sources.Passage, stems: set[str]) -> float:
    text = fold(f"{passage.title} {passage.body}")
    return _BEST_SEARCHED * sum(stem in text for stem in stems) / max(len(stems), 1)


def _accepted_first(hits: list[Hit]) -> list[Hit]:
    """Put accepted rules before proposed ones. Each place in the list keeps its score."""
    rules = iter(sorted((hit for hit in hits if hit.status), key=lambda h: h.status != "accepted"))
    return [next(rules).model_copy(update={"score": h.score}) if h.status else h for h in hits]
