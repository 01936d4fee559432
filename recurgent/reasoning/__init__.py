"""Reasoning: engines compute what has a right answer, judges read prose, and modes search."""

from typing import TYPE_CHECKING

from .. import lazy

if TYPE_CHECKING:
    from .modes.solution import Solution as Solution
    from .modes.solution import Step as Step
    from .modes.solving import solve as solve
else:
    # These load on first use, so that an engine or the thought store loads no agent.
    lazy.export(__name__, {"modes.solution": "Solution Step", "modes.solving": "solve"})
