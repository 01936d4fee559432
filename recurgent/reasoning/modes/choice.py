"""What each mode is for, and a choice among them that asks no model."""

from __future__ import annotations

from ...search.scratch import ranks

PURPOSES = {
    "linear": "Work through a calculation, derivation or explanation, step by step.",
    "tree": "Explore and compare alternatives, options or approaches, and choose between them.",
    "divergent": "Brainstorm creative, unconventional ideas, and challenge assumptions.",
    "reflection": "Review, critique and revise a draft, or reflect on earlier reasoning.",
    "backtracking": "Solve a puzzle with constraints by trial, undoing each dead end.",
    "graph": "Combine, merge or synthesize several partial results or sources.",
}
MODES = tuple(PURPOSES)

_OPENING = 1000


def choose(
    content: str, *, force_rebellion: bool = False, has_structure: bool = False
) -> tuple[str, str]:
    """A mode, and why."""
    if force_rebellion:
        return "divergent", "force_rebellion is set."
    if has_structure:
        return "tree", "It has a branch, cross-references or key points."
    if found := ranks(content[:_OPENING], [*PURPOSES.values()]):
        mode = MODES[min(found, key=found.__getitem__)]
        return mode, "A heuristic: it shares the most words with this mode's purpose."
    return "linear", "It shares no word with the purpose of any mode."
