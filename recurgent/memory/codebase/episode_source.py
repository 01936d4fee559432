"""The episodes that a recall finds."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...errors import UsageError
from ...notices import notice_once
from ...search.queries import Query
from ...search.words import fold, stems_of
from . import episodes
from .root import Root
from .sources import Passage

_CANDIDATES, _STEM, _MOST_UNFOLDED = 100, 4, 20


def search(root: Root, query: str, limit: int) -> Iterable[Passage]:
    """Episodes, by the query's words and then by age. BM25 would shift with each new episode."""
    stems = stems_of(query, _STEM)
    try:
        expressions = Query(query, lambda _: True).expressions(narrow=True)
        # Thoth's index holds words as they were written, and not folded as a query's are.
        unfolded = [word for word in re.findall(r"\w+", query) if not word.isascii()]
        expressions += [f'"{word}"' for word in unfolded[:_MOST_UNFOLDED]]
        found = [e for each in expressions for e in episodes.matching(root, each, _CANDIDATES)]
    except UsageError as error:
        notice_once(f"episodes are left out of recalls: {error}")
        return []
    newest = {episode.text: episode for episode in sorted(found)}
    # The payload's keys match too, so only what an episode says is counted.
    held = {e: sum(stem in fold(text) for stem in stems) for text, e in newest.items()}
    best = sorted((e for e in held if held[e]), key=lambda e: (-held[e], -e.id))[:limit]
    return [Passage("", episode.text, (episode.id, episode.id)) for episode in best]
