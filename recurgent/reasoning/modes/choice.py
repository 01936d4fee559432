"""What each mode is for, and the choice of one for a thought."""

from __future__ import annotations

from ...errors import RecurgentError
from ...tools import rubrics

PURPOSES = {
    "linear": "Work through a calculation, derivation or explanation, step by step.",
    "tree": "Explore and compare alternatives, options or approaches, and choose between them.",
    "divergent": "Brainstorm creative, unconventional ideas, and challenge assumptions.",
    "reflection": "Review, critique and revise a draft, or reflect on earlier reasoning.",
    "backtracking": "Solve a puzzle with constraints by trial, undoing each dead end.",
    "graph": "Combine, merge or synthesize several partial results or sources.",
}
MODES = tuple(PURPOSES)

_OPENING = 2000


def choose(
    content: str, *, force_rebellion: bool = False, has_structure: bool = False
) -> tuple[str, str]:
    """A mode, and why."""
    if force_rebellion:
        return "divergent", "force_rebellion is set."
    if has_structure:
        return "tree", "It has a branch, cross-references or key points."
    try:
        # The embedded model takes seconds to label a thought, so it does only if it was chosen.
        if not rubrics.has_chosen_model():
            return "linear", "No model is configured to choose a mode, so it is linear."
        from ..judges import consult
        from .roles import Intuition

        opening = content[:_OPENING]
        route = consult(Intuition, "choose", opening, lambda it: it.route(PURPOSES, opening))
    except RecurgentError as error:
        return "linear", f"No model could choose a mode, so it is linear: {error}"
    return route.mode, "A model chose it."
