"""What each mode is for, and a choice among them that asks no model."""

from __future__ import annotations

import functools
import re

from ...search import TextIndex
from ...search.words import STOP_WORDS
from ...storage.database import MEMORY, Database

PURPOSES = {
    "linear": "Work through a calculation, derivation or explanation, step by step.",
    "tree": "Explore and compare alternatives, options or approaches, and choose between them.",
    "divergent": "Brainstorm creative, unconventional ideas, and challenge assumptions.",
    "reflection": "Review, critique and revise a draft, or reflect on earlier reasoning.",
    "backtracking": "Solve a puzzle with constraints by trial, undoing each dead end.",
    "graph": "Combine, merge or synthesize several partial results or sources.",
}
MODES = tuple(PURPOSES)

_INDEX = TextIndex("purposes", purpose=1)
_OPENING = 1000


def choose(
    content: str, *, force_rebellion: bool = False, has_structure: bool = False
) -> tuple[str, str]:
    """A mode, and why."""
    if force_rebellion:
        return "divergent", "force_rebellion is set."
    if has_structure:
        return "tree", "It has a branch, cross-references or key points."
    # Lower case and without quotes, so that nothing in it reads as an operator.
    words = re.findall(r"\w+", content[:_OPENING].lower())
    telling = " ".join(word for word in words if word not in STOP_WORDS)
    for hit in _INDEX.search(_purposes(), telling, 1, mode="text"):
        return MODES[hit.id], "A heuristic: it shares the most words with this mode's purpose."
    return "linear", "It shares no word with the purpose of any mode."


@functools.cache
def _purposes() -> Database:
    database = Database(MEMORY, [_INDEX.schema])
    with database.writing() as connection:
        for number, purpose in enumerate(PURPOSES.values()):
            _INDEX.put(connection, number, purpose=purpose)
    return database
