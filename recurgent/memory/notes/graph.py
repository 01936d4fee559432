"""`memory://` URLs, and the walk along relations from what they name."""

from __future__ import annotations

import fnmatch
import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from ... import times
from ...errors import UsageError
from . import names
from .index import Index
from .lookup import open_note, prefix_of
from .results import Kind, Observed, Primary, Related, Surroundings
from .tables import Item, Note
from .targets import Targets, linked
from .writing import named

CONTENT_LIMIT = 4000
_ITEM_NAME_LIMIT = 200


class Entry(NamedTuple):
    """A note, or an observation or relation in it."""

    note: Note
    item: Item | None = None

    @property
    def kind(self) -> Kind:
        if self.item is None:
            return "entity"
        return "relation" if self.item.kind == "relation" else "observation"

    @property
    def permalink(self) -> str:
        if self.item is None:
            return self.note.permalink
        label, text = self.item.label, self.item.text
        if len(text) > _ITEM_NAME_LIMIT:
            text = f"{text[:_ITEM_NAME_LIMIT]}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        middle = "observations/" if self.kind == "observation" else ""
        return f"{self.note.permalink}/{middle}{names.slug(f'{label}/{text}')}"

    def named(self) -> dict[str, str]:
        return named(self.note) | {"permalink": self.permalink}


class _Step(NamedTuple):
    """A relation that a walk followed."""

    source: Note
    item: Item
    target: Note | None
    #: The note at its other end, if no earlier step had reached that.
    reached: Note | None
    #: The number of that note or missing target among all that the walk reached, from 1.
    place: int

    def related(self) -> Iterator[Related]:
        source, item, target = self.source, self.item, self.target
        yield Related(
            **Entry(source, item).named(),
            type="relation",
            relation_type=item.label,
            from_entity=source.title,
            to_entity=target.title if target else item.text,
            to_permalink=target.permalink if target else None,
            context=item.context,
        )
        if self.reached:
            yield Related(**named(self.reached), type="entity")


def entries_at(index: Index, path: str, since: float | None = None) -> list[Entry]:
    """What the path of a URL names: a note, or else whatever it matches as a pattern or folder."""
    if not path or re.search('//|[<>"|?]', path):
        raise UsageError(
            f'`{path[:200]}` is not a memory URL. It cannot be empty or hold //, <, >, ", | or ?. '
            "Write one such as memory://specs/search or memory://specs/*."
        )
    if "*" not in path and (opened := open_note(index, path, exact=False)):
        return [Entry(opened.note)]
    prefix = prefix_of(index)
    slugged = "*".join(map(names.slug, re.split(r"\*+", path))).lstrip("/").removeprefix(prefix)
    found = _notes_like(index, slugged if "*" in path else f"{slugged.rstrip('/')}/*", prefix)
    entries = [Entry(note) for note in found] or [*_items_like(index, slugged, prefix)]
    return [entry for entry in entries if since is None or entry.note.modified >= since]


def surroundings(
    index: Index, entry: Entry, depth: int, limit: int, since: float | None
) -> Surroundings:
    note, item = entry
    sql = "SELECT substr(body, 1, ?) FROM contents WHERE note = ?"
    body = "".join(text for [text] in index.query(sql, [CONTENT_LIMIT + 1, note.id]))
    observed = [] if item else index.items("note = ? AND kind = 'observation' ORDER BY id", note.id)
    steps = [*_walk(index, entry, depth, limit, since)]
    more = []
    if (needed := max((step.place for step in steps), default=0)) > limit:
        more.append(f"For every related note, ask again with max_related={needed} or more.")
    if len(body) > CONTENT_LIMIT and not item:
        more.append("The content is cut, and read_note gives all of it.")
    return Surroundings(
        primary_result=Primary(
            **entry.named(),
            type=entry.kind,
            content=item.text if item else body[:CONTENT_LIMIT],
            created_at=times.iso(note.created),
        ),
        observations=[
            Observed(
                category=each.label,
                content=each.text,
                tags=each.tags.split(),
                context=each.context,
                permalink=Entry(note, each).permalink,
            )
            for each in observed
        ],
        related_results=[each for step in steps if step.place <= limit for each in step.related()],
        total_relations=len(steps),
        more=" ".join(more) or None,
    )


def _notes_like(index: Index, pattern: str, prefix: str) -> list[Note]:
    """By permalink, and by path too, since a note that has moved keeps its permalink."""
    sql = "permalink GLOB ? OR permalink GLOB ? OR place GLOB ? ORDER BY permalink"
    return index.notes(sql, pattern, prefix + pattern, pattern)


def _items_like(index: Index, pattern: str, prefix: str) -> Iterator[Entry]:
    # The note's permalink or path comes first, so it begins the pattern or is cut by a star.
    fixed, star, _ = pattern.partition("*")
    for note in index.notes("1 ORDER BY permalink"):
        starts = [
            start
            for start in (note.permalink.removeprefix(prefix), note.place)
            if fixed.startswith(f"{start}/") or (star and start.startswith(fixed))
        ]
        for item in index.items("note = ? ORDER BY id", note.id) if starts else ():
            rest = Entry(note, item).permalink.removeprefix(note.permalink)
            if any(fnmatch.fnmatchcase(start + rest, pattern) for start in starts):
                yield Entry(note, item)


def _walk(
    index: Index, start: Entry, depth: int, limit: int, since: float | None
) -> Iterator[_Step]:
    """The relations, nearest first. It goes no deeper once it has reached over `limit` notes."""
    places: dict[int | str, int] = {start.note.id: 0}
    followed: set[object] = set()
    frontier, targets = [start], Targets.of(index)
    for _ in range(depth):
        reached = []
        for entry in frontier:
            for source, item, target in _links(index, targets, entry):
                other = target if source.id == entry.note.id else source
                identity = other.id if other else names.page_of(item.text)
                # Links by an alias, or to several headings of a note, are one relation.
                relation = source.id, item.label, item.context, target.id if target else identity
                if relation in followed or (since and other and other.modified < since):
                    continue
                followed.add(relation)
                new = None if identity in places else other
                yield _Step(source, item, target, new, places.setdefault(identity, len(places)))
                reached += [Entry(new)] if new else []
        frontier = reached if len(places) - 1 <= limit else []


def _links(
    index: Index, targets: Targets, entry: Entry
) -> Iterator[tuple[Note, Item, Note | None]]:
    """The links that go out of an entry, and then those that come in."""
    note, only = entry
    for item in [only] if only else index.items("note = ? ORDER BY id", note.id):
        if item.kind == "relation":
            yield note, item, linked(index, targets, item.text, note)
    keys = "(SELECT key FROM names WHERE note = ?1)"
    for item in [] if only else index.items(f"key IN {keys} OR page_key IN {keys}", note.id):
        for source in index.notes("id = ?", item.note):
            if (found := targets.follow(item.text, source.path)) and found[1] == note.path:
                yield source, item, note
