"""A look back at one trajectory, by fixed rules over its record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Literal

from pydantic import BaseModel, Field

from .recording import ToolCall
from .trajectories import Outcome, Trajectory, like

Grade = Literal["excellent", "good", "fair", "poor"]

_GRADES: dict[Grade, float] = {"excellent": 0.9, "good": 0.7, "fair": 0.4, "poor": 0}


class Summary(BaseModel):
    overall_assessment: Grade = Field(description="Of the success score.")
    success_score: float
    quality_score: float | None
    duration: float = Field(description="In seconds.")
    step_count: int
    strategy_used: str | None
    primary_outcome: Outcome


class Improvement(BaseModel):
    category: Literal["quality", "approach", "tools"]
    priority: Literal["high", "medium"]
    suggestion: str
    rationale: str


class Comparison(BaseModel):
    similar_trajectories_count: int
    percentile_rank: float | None = Field(description="From 0 to 100. A tie counts half.")
    better_than_count: int
    worse_than_count: int
    key_differences: list[str]


class Metric(BaseModel):
    score: float
    assessment: Grade
    explanation: str


class Review(BaseModel):
    trajectory_id: str
    session_id: str
    summary: Summary
    strengths: list[str]
    weaknesses: list[str]
    improvements: list[Improvement]
    lessons_learned: list[str] = Field(description="The solution and surprises, as reported.")
    comparative_analysis: Comparison
    detailed_metrics: dict[str, Metric] = Field(description="Heuristics; those that have data.")
    steps: list[ToolCall]


def review(this: Trajectory) -> Review:
    peers = [each for each in like(this.problem, this.domain) if each.id != this.id]
    better = [each for each in peers if each.success_score > this.success_score]
    beaten = sum(each.success_score < this.success_score for each in peers)
    tied = len(peers) - len(better) - beaten
    failed = Counter(call.tool for call in this.calls if not call.success)
    unused = Counter(tool for each in better for tool in each.route if tool not in this.route)
    differences = {
        tool: f"{count} of {len(better)} similar sessions that did better used {tool}."
        for tool, count in unused.most_common(5)
    }
    failures = {tool: f"{count} of the calls of {tool} failed." for tool, count in failed.items()}
    missed = {goal: f"Not achieved: {goal}" for goal in this.goals_failed}
    improvements = [
        *(("quality", "high", f"Take up again: {goal}", why) for goal, why in missed.items()),
        *(("tools", "high", f"Check the input of {tool}.", why) for tool, why in failures.items()),
        *(("approach", "medium", f"Try {tool}.", why) for tool, why in differences.items()),
    ]
    strengths = [f"Achieved: {goal}" for goal in this.goals_achieved]
    if this.calls and not failed:
        strengths.append(f"None of its {len(this.calls)} tool calls failed.")
    return Review(
        trajectory_id=this.id,
        session_id=this.session_id,
        summary=Summary(
            overall_assessment=_grade(this.success_score),
            success_score=this.success_score,
            quality_score=this.quality_score,
            duration=this.duration,
            step_count=len(this.calls) + this.calls_omitted,
            strategy_used=this.strategy,
            primary_outcome=this.status,
        ),
        strengths=strengths,
        weaknesses=[*missed.values(), *failures.values()],
        improvements=[
            Improvement.model_validate(dict(zip(Improvement.model_fields, each, strict=True)))
            for each in improvements
        ],
        lessons_learned=[*filter(None, [this.solution, *this.unexpected_outcomes])],
        comparative_analysis=Comparison(
            similar_trajectories_count=len(peers),
            percentile_rank=100 * (beaten + tied / 2) / len(peers) if peers else None,
            better_than_count=beaten,
            worse_than_count=len(better),
            key_differences=[*differences.values()],
        ),
        detailed_metrics={
            f"{name}_analysis": Metric(score=score, assessment=_grade(score), explanation=how)
            for name, score, how in _metrics(this, peers)
        },
        steps=this.calls,
    )


def _metrics(this: Trajectory, peers: list[Trajectory]) -> Iterator[tuple[str, float, str]]:
    if this.quality_score is not None:
        yield "reliability", this.quality_score, "The share of its tool calls that succeeded."
    if this.completeness is not None:
        yield "completeness", this.completeness, "The share of its reported goals that it achieved."
    lengths = [len(each.calls) for each in peers if each.status == "success" and each.calls]
    if this.calls and lengths:
        usual, made = median(lengths), len(this.calls)
        how = f"It made {made} calls; the median of similar successes is {usual:g}."
        yield "efficiency", min(usual / made, 1), how


def _grade(score: float) -> Grade:
    return next(grade for grade, least in _GRADES.items() if score >= least)
