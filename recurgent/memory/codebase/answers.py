"""A model's answer from a codebase's memory, with citations that were checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..librarian import Librarian
from ..passage import Passage
from .recall import recall
from .root import Root


class _Recalled:
    """A codebase's memory as a source for the Librarian. A passage is read from its hit."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._bodies: dict[str, str] = {}

    def search(self, query: str, limit: int) -> Sequence[Passage]:
        hits = recall(self._root, query, limit)
        self._bodies |= {hit.id: hit.body for hit in hits}
        return [
            Passage(reference=h.id, title=" ".join(filter(None, [h.status, h.source, h.symbol])))
            for h in hits
        ]

    def read(self, passage: Passage) -> str:
        return self._bodies[passage.reference]


def cited_answer(root: Root, question: str, **settings: Any) -> str:
    answer = Librarian(source=_Recalled(root), **settings).answer(question)
    quotes = (f"[{each.reference}] {' '.join(each.quote.split())}" for each in answer.citations)
    return "\n".join([answer.text, *quotes])
