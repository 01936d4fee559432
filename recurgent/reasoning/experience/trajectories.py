"""A completed session, and the figures that follow from it."""

from __future__ import annotations

from collections import Counter
from statistics import fmean
from typing import Literal

from ..records import Records
from .likeness import SIMILAR, same_domain, similarities
from .recording import Problem, Session

Outcome = Literal["success", "partial", "failure"]

_WORTH = {"success": 1.0, "partial": 0.5, "failure": 0.0}


class Trajectory(Session):
    id: str
    status: Outcome
    goals_achieved: list[str]
    goals_failed: list[str]
    solution: str
    confidence: float | None
    unexpected_outcomes: list[str]
    duration: float

    @property
    def completeness(self) -> float | None:
        reported = len(self.goals_achieved) + len(self.goals_failed)
        return len(self.goals_achieved) / reported if reported else None

    @property
    def success_score(self) -> float:
        return fmean(s for s in (_WORTH[self.status], self.completeness) if s is not None)

    @property
    def quality_score(self) -> float | None:
        return fmean(call.success for call in self.calls) if self.calls else None

    @property
    def route(self) -> tuple[str, ...]:
        """The tools that worked, in the order of their first use."""
        return tuple(dict.fromkeys(call.tool for call in self.calls if call.success))

    @property
    def strategy(self) -> str | None:
        """The thinking mode that was used most."""
        modes = Counter(call.mode for call in self.calls if call.mode)
        return modes.most_common(1)[0][0] if modes else None


TRAJECTORIES = Records("trajectory", Trajectory, "TRAJECTORY_NOT_FOUND")


def text_of(problem: Problem) -> str:
    return "\n".join([problem.description, *problem.goals, problem.context])


def like(problem: Problem, domain: str) -> list[Trajectory]:
    """Those with a similar problem: the most alike first, and then the newest."""
    past = [each for each in reversed(TRAJECTORIES.all()) if same_domain(domain, each.domain)]
    scores = similarities(text_of(problem), [text_of(each.problem) for each in past])
    ranked = sorted(zip(scores, past, strict=True), key=lambda pair: -pair[0])
    return [each for score, each in ranked if score >= SIMILAR]
