"""What similar sessions suggest. Every figure is counted from their records."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, Field

from ...signatures.previews import cut
from .trajectories import Trajectory

_EXAMPLES, _SHOWN = 3, 500


class Move(BaseModel):
    step_number: int
    tool: str
    mode: str | None


class Recommendation(BaseModel):
    type: Literal["tool_sequence", "approach", "warning", "optimization"]
    priority: float = Field(description="A heuristic: (sessions for it + 1) / (all of them + 2).")
    suggestion: str
    reasoning: str
    based_on: list[str]
    success_rate: float
    example_problems: list[str]
    average_steps: float
    tool_sequence: list[Move] = []
    failure_root_cause: str | None = Field(
        default=None, description="As those sessions reported it."
    )
    pattern_id: str | None = None


class Pattern(BaseModel):
    id: str
    name: str
    description: str
    problem_signature: str = Field(description="The domain.")
    successful_approach: list[str]
    average_quality: float
    success_rate: float
    usage_count: int


def recommendations(similar: list[Trajectory]) -> list[Recommendation]:
    found = [*_routes(similar), *_solutions(similar), *_unreliable_tools(similar)]
    return sorted(found, key=lambda each: -each.priority)


def patterns(among: list[Trajectory]) -> list[Pattern]:
    """The routes that succeeded twice or more in one domain."""
    return [
        Pattern(
            id=_pattern_id(group),
            name=" -> ".join(group[0].route),
            description=_tally(group, "success"),
            problem_signature=group[0].domain,
            successful_approach=[*group[0].route],
            average_quality=fmean(each.quality_score or 0 for each in group),
            success_rate=len(_ended(group, "success")) / len(group),
            usage_count=len(group),
        )
        for group in _by_route(among)
        if len(_ended(group, "success")) > 1
    ]


def _routes(similar: list[Trajectory]) -> Iterator[Recommendation]:
    for group in _by_route(similar):
        won, lost = _ended(group, "success"), _ended(group, "failure")
        route = " -> ".join(group[0].route)
        if len(won) > len(lost):
            advice = _drawn("tool_sequence", f"Try {route}.", _tally(group, "success"), won, group)
            modes = {call.tool: call.mode for call in reversed(won[0].calls) if call.success}
            advice.tool_sequence = [
                Move(step_number=number, tool=tool, mode=modes[tool])
                for number, tool in enumerate(won[0].route, 1)
            ]
            advice.pattern_id = _pattern_id(group) if len(won) > 1 else None
            yield advice
        elif lost:
            advice = _drawn("warning", f"Beware of {route}.", _tally(group, "failure"), lost, group)
            causes = (cause for each in lost for cause in each.unexpected_outcomes)
            advice.failure_root_cause = cut("; ".join(dict.fromkeys(causes)), _SHOWN) or None
            yield advice


def _solutions(similar: list[Trajectory]) -> Iterator[Recommendation]:
    groups = defaultdict(list)
    for each in similar:
        if each.solution:
            groups[each.solution].append(each)
    for solution, group in groups.items():
        if len(won := _ended(group, "success")) > len(_ended(group, "failure")):
            yield _drawn("approach", cut(solution, _SHOWN), _tally(group, "success"), won, group)


def _unreliable_tools(similar: list[Trajectory]) -> Iterator[Recommendation]:
    calls = [call for each in similar for call in each.calls]
    made = Counter(call.tool for call in calls)
    for tool, failed in Counter(call.tool for call in calls if not call.success).items():
        if failed > 1 and failed * 2 >= made[tool]:
            group = [each for each in similar if any(call.tool == tool for call in each.calls)]
            hit = [it for it in group if any(c.tool == tool and not c.success for c in it.calls)]
            reasoning = f"{failed} of its {made[tool]} calls failed in similar sessions."
            yield _drawn("optimization", f"Check the input of {tool}.", reasoning, hit, group)


def _drawn(
    kind: Literal["tool_sequence", "approach", "warning", "optimization"],
    suggestion: str,
    reasoning: str,
    supporting: list[Trajectory],
    group: list[Trajectory],
) -> Recommendation:
    return Recommendation(
        type=kind,
        priority=(len(supporting) + 1) / (len(group) + 2),
        suggestion=suggestion,
        reasoning=reasoning,
        based_on=[each.id for each in group],
        success_rate=len(_ended(group, "success")) / len(group),
        example_problems=[cut(it.problem.description, _SHOWN) for it in supporting[:_EXAMPLES]],
        average_steps=fmean(len(each.calls) for each in group),
    )


def _by_route(trajectories: list[Trajectory]) -> list[list[Trajectory]]:
    groups = defaultdict(list)
    for each in trajectories:
        if each.route:
            groups[_pattern_id([each])].append(each)
    return [*groups.values()]


def _pattern_id(group: list[Trajectory]) -> str:
    key = ascii((group[0].domain.casefold(), group[0].route))
    return f"pattern-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def _ended(group: list[Trajectory], status: str) -> list[Trajectory]:
    return [each for each in group if each.status == status]


def _tally(group: list[Trajectory], status: str) -> str:
    return f"{len(_ended(group, status))} of {len(group)} such sessions ended in {status}."
