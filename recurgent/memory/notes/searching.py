"""Finding notes, observations and relations: by words or meaning, by permalink, or by filter."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ... import times
from ...notices import notice_once
from ...search import Among, Mode, TextIndex, excerpt
from . import names, tag_queries
from .filters import Conditions
from .graph import Entry, entries_at
from .index import Index
from .results import Found, Kind, SearchPage
from .saved import clean
from .tables import ITEMS, NOTES

SearchType = Literal["text", "title", "permalink", "vector", "semantic", "hybrid"]

_MODES: dict[SearchType | None, Mode] = {
    None: "best",
    "vector": "vector",
    "semantic": "vector",
    "hybrid": "hybrid",
}
_EXCERPT, _EXCERPT_WITHIN = 500, 200_000

_Scored = list[tuple[Entry, float]]


@dataclass
class Search:
    """One search of a project, by a query and by conditions on front matter."""

    index: Index
    query: str = ""
    conditions: Conditions = field(default_factory=Conditions)
    search_type: SearchType | None = None
    kinds: Sequence[Kind] = ("entity",)
    categories: Sequence[str] = ()
    min_similarity: float | None = None

    def __post_init__(self) -> None:
        self.query, self._formula, self._is_exact = tag_queries.split(clean(self.query).strip())

    def page(self, number: int, size: int) -> SearchPage:
        entries, total = self.best(number * size)
        if self.query and not total and not (root := self.index.project.root).is_dir():
            notice_once(f"there are no notes to search, as {root} is not a folder yet")
        shown = entries[(number - 1) * size :]
        return SearchPage(
            results=[self._found(entry, score) for entry, score in shown],
            current_page=number,
            page_size=size,
            total=total,
            has_more=total > number * size,
        )

    def best(self, limit: int) -> tuple[_Scored, int]:
        """The first `limit` matches, and how many there are. Without a query, the latest."""
        if self.search_type == "permalink" and self.query:
            allowed = {row[0] for row in self.index.query(*self._among(False))}
            entries = entries_at(self.index, names.bare(self.query))
            matches = [(entry, 1.0) for entry in entries if entry.note.id in allowed]
            return matches[:limit], len(matches)
        scored, total = [], 0
        wanted = ("entity" in self.kinds, bool(set(self.kinds) - {"entity"}))
        for of_items in (False, True):
            if wanted[of_items]:
                find = self._latest if self.query in ("", "*") else self._ranked
                hits, count = find(of_items, limit)
                scored += self._entries(of_items, hits)
                total += count
        if all(wanted):
            scored.sort(key=lambda pair: (-pair[1], -pair[0].note.modified))
        return scored[:limit], total

    def _among(self, of_items: bool) -> Among:
        sql, values = self.conditions.among()
        if of_items:
            listed = "IN (SELECT lower(value) FROM json_each(?))"
            sql = f"SELECT id FROM items WHERE note IN ({sql}) AND kind {listed}"
            values = [*values, json.dumps(self.kinds)]
            if self.categories:
                sql += f" AND lower(label) {listed}"
                values = [*values, json.dumps(self.categories)]
        if not self._formula:
            return Among(sql, values)

        def select(wanted: Conditions | str) -> set[int]:
            if isinstance(wanted, str):
                words, field = self._words(of_items), self._field(of_items)
                return self.index.ask(lambda database: words.holding(database, wanted, field))
            sql, values = wanted.among()
            sql = f"SELECT id FROM items WHERE note IN ({sql})" if of_items else sql
            return {id for [id] in self.index.query(sql, values)}

        ids = json.dumps([*tag_queries.meeting(self._formula, select)])
        return Among(f"{sql} AND id IN (SELECT value FROM json_each(?))", [*values, ids])

    def _words(self, of_items: bool) -> TextIndex:
        if of_items:
            self.index.prepare_items()
        return ITEMS if of_items else NOTES

    def _field(self, of_items: bool) -> str | None:
        return "title" if self.search_type == "title" and not of_items else None

    def _latest(self, of_items: bool, limit: int) -> tuple[dict[int, float], int]:
        sql, values = self._among(of_items)
        when = "(SELECT modified FROM notes WHERE id = note)" if of_items else "modified"
        rows = self.index.query(f"{sql} ORDER BY {when} DESC, id LIMIT ?", [*values, limit])
        [[total]] = self.index.query(f"SELECT count(*) FROM ({sql})", values)
        return {row[0]: 1.0 for row in rows}, total

    def _ranked(self, of_items: bool, limit: int) -> tuple[dict[int, float], int]:
        words, is_narrowed = self._words(of_items), of_items or self.conditions or self._formula
        options: dict[str, Any] = {
            "among": self._among(of_items) if is_narrowed else None,
            "field": self._field(of_items),
            "narrow": True,
        }
        mode, floor = _MODES.get(self.search_type, "text"), self.min_similarity
        hits = self.index.ask(
            lambda database: words.search(
                database, self.query, limit + 1, mode=mode, min_similarity=floor, **options
            )
        )
        if self._is_exact:  # What only a tag finds comes after what the words find.
            latest, total = self._latest(of_items, limit)
            scores = dict(hits)
            scores |= {id: 0.0 for id in latest if id not in scores}
            return dict([*scores.items()][:limit]), total
        total = len(hits)
        if total > limit:
            total = max(total, self.index.ask(lambda db: words.count(db, self.query, **options)))
        return dict(hits[:limit]), total

    def _entries(self, of_items: bool, scores: dict[int, float]) -> _Scored:
        listed = "id IN (SELECT value FROM json_each(?))"
        items = self.index.items(listed, json.dumps([*scores])) if of_items else []
        owners = [item.note for item in items] if of_items else [*scores]
        notes = {note.id: Entry(note) for note in self.index.notes(listed, json.dumps(owners))}
        within = {it.id: Entry(notes[it.note].note, it) for it in items if it.note in notes}
        entries = within if of_items else notes
        return [(entries[id], score) for id, score in scores.items() if id in entries]

    def _found(self, entry: Entry, score: float) -> Found:
        note, item = entry
        if item:
            label = "category" if entry.kind == "observation" else "relation_type"
            text, metadata = item.text, {label: item.label, "tags": item.tags.split()}
        else:
            sql = "SELECT metadata, substr(body, 1, ?) FROM contents WHERE note = ?"
            rows = self.index.query(sql, [_EXCERPT_WITHIN, note.id])
            stored, text = rows[0] if rows else ("{}", "")
            metadata = json.loads(stored)
        return Found(
            **entry.named(),
            type=entry.kind,
            content=excerpt(text, self.query, _EXCERPT).strip(),
            score=score,
            metadata=metadata | {"note_type": note.type},
            updated_at=times.iso(note.modified),
        )
