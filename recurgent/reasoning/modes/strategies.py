"""The modes. Each searches onwards from `start`, within a fixed number of requests."""

from __future__ import annotations

from collections import defaultdict

from ...runtime.agent import Agent
from .inquiry import Inquiry
from .solution import Step

_ROUNDS, _BEAM = 3, 2
_LONGEST_CHAIN, _MOST_TRIES, _DEAD_ENDS = 5, 8, 2


class Linear(Agent):
    """Reasons one step after another."""

    def search(self, inquiry: Inquiry, start: Step | None) -> Step:
        step = inquiry.advance(start)
        for _ in range(_LONGEST_CHAIN - 1):
            if inquiry.ends(step):
                break
            step = inquiry.advance(step)
        return step


class Tree(Agent):
    """Tries several next steps at once, and follows the best."""

    def search(self, inquiry: Inquiry, start: Step | None) -> Step:
        beam = inquiry.rank(inquiry.branch([start]) or inquiry.attempt([start]))[:_BEAM]
        for _ in range(_ROUNDS - 1):
            if inquiry.ends(beam[0]):
                break
            ended = [step for step in beam if inquiry.ends(step)]
            # A rejected answer leads nowhere, so with no other branch the search starts anew.
            open_ends = [step for step in beam if not step.finished]
            if not (further := inquiry.branch(open_ends or [start])):
                break  # The model has run out of ideas, and would only repeat itself.
            beam = inquiry.rank([*ended, *further])[:_BEAM]
        return next(filter(inquiry.ends, beam), beam[0])


class Divergent(Agent):
    """Overturns assumptions, and follows each heresy beside the ordinary way."""

    def search(self, inquiry: Inquiry, start: Step | None) -> Step:
        attempts = inquiry.rank(inquiry.attempt([*inquiry.rebel(start), start]))
        return inquiry.rank([inquiry.synthesize(attempts[:_BEAM]), attempts[0]])[0]


class Reflection(Agent):
    """Drafts an answer, and revises it until a critic is content."""

    def search(self, inquiry: Inquiry, start: Step | None) -> Step:
        [draft] = inquiry.attempt([start])
        for _ in range(_ROUNDS):
            if inquiry.stands(draft):
                break
            [draft] = inquiry.attempt([draft])
        return draft


class Backtracking(Agent):
    """Goes deep, and returns from each dead end to the last sound step."""

    def search(self, inquiry: Inquiry, start: Step | None) -> Step:
        path = [start]
        # By the id of the step that they follow.
        dead_ends: dict[int | None, list[Step]] = defaultdict(list)
        for _ in range(_MOST_TRIES):
            path.append(step := inquiry.advance(path[-1], dead_ends[_id(path[-1])]))
            if inquiry.stands(step) and step.finished:
                return step
            while len(path) > 1 and (last := path[-1]):
                if len(dead_ends[last.id]) >= _DEAD_ENDS:
                    last.objection = "Every step from here failed."
                if not last.objection:
                    break
                path.pop()
                dead_ends[_id(path[-1])].append(last)
        return path[-1] if len(path) > 1 and path[-1] else step


class Graph(Agent):
    """Branches, merges the best branches, and feeds criticism of the result into another round."""

    def search(self, inquiry: Inquiry, start: Step | None) -> Step:
        merged: list[Step] = []
        for _ in range(_ROUNDS):
            starts = [merged[-1] if merged else start]
            branches = inquiry.rank(inquiry.branch(starts) or inquiry.attempt(starts))
            merged.append(inquiry.synthesize([*merged[-1:], *branches[:_BEAM]]))
            if inquiry.stands(merged[-1]):
                break
        return merged[-1]


def _id(step: Step | None) -> int | None:
    return step.id if step else None


STRATEGIES = {
    kind.__name__.lower(): kind
    for kind in (Linear, Tree, Divergent, Reflection, Backtracking, Graph)
}
