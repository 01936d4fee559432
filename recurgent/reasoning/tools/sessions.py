"""Reasoning sessions, in the `experience` group."""

from __future__ import annotations

import hashlib
import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...tools import tool
from ..experience import advice, cases, recording, trajectories
from ..experience.advice import Pattern, Recommendation
from ..experience.recording import Problem, Session
from ..experience.review import Review, review
from ..experience.trajectories import TRAJECTORIES, Trajectory
from ..fields import Background, Id, Label, Limit, Probability, Statement, Text
from ..records import database

Lines = Annotated[list[Statement], Field(max_length=100)]

_SUGGESTIONS = 5


class Started(BaseModel):
    session_id: str
    problem_id: str = Field(description="The same for the same description.")
    status: Literal["active"] = "active"
    suggestions: list[Recommendation]


@tool(
    "start-reasoning-session",
    additive=True,
    related=["complete-reasoning-session"],
    example={"session_id": "kiln", "description": "Why does the glaze crack?"},
)
def start_reasoning_session(
    session_id: Annotated[Id, "A name of your choice."],
    description: Annotated[Text, "The problem."],
    goals: Annotated[Lines | None, "What would count as success."] = None,
    domain: Annotated[Label, "The field, such as `databases`."] = "",
    context: Annotated[Background, "Background that bears on it."] = "",
    complexity: Annotated[Probability | None, "From 0 to 1. It is only kept."] = None,
    tags: Annotated[list[Label] | None, Field(max_length=100), "Words to find it by."] = None,
    problem_type: Annotated[Label, "A label for the kind of problem."] = "",
    metadata: Annotated[
        dict[str, Any] | None, Field(max_length=100), "Any JSON, which is kept with it."
    ] = None,
) -> Started:
    """Record which tools are called from now on, and get advice from similar past sessions."""
    problem = Problem(description=description, context=context, goals=goals or [])
    suggestions = advice.recommendations(trajectories.like(problem, domain))[:_SUGGESTIONS]
    recording.begin(
        Session(
            session_id=session_id,
            problem=problem,
            domain=domain.strip(),
            complexity=complexity,
            problem_type=problem_type,
            tags=tags or [],
            metadata=metadata or {},
            started=time.time(),
        )
    )
    problem_id = f"problem-{hashlib.sha256(description.encode()).hexdigest()[:12]}"
    return Started(session_id=session_id, problem_id=problem_id, suggestions=suggestions)


class Completed(BaseModel):
    trajectory_id: str
    session_id: str
    success_score: float = Field(
        description="A heuristic: 1, 0.5 or 0 by status, averaged with the share of goals achieved."
    )
    quality_score: float | None = Field(description="A heuristic: the share of calls that worked.")
    patterns_found: int = Field(description="Tool sequences that succeeded twice in its domain.")
    status: Literal["completed"] = "completed"
    case_id: str | None = Field(description="The case that was retained or reported on.")


@tool(
    "complete-reasoning-session",
    additive=True,
    related=["start-reasoning-session", "analyze-trajectory"],
)
def complete_reasoning_session(
    session_id: Annotated[Id, "The name that it was started with."],
    status: Annotated[Literal["success", "partial", "failure", "failed"], "How it ended."],
    goals_achieved: Annotated[Lines | None, "The goals that were met."] = None,
    goals_failed: Annotated[Lines | None, "Those that were not."] = None,
    solution: Annotated[Background, "What worked. A success with one becomes a case."] = "",
    confidence: Annotated[Probability | None, "Yours in the solution."] = None,
    unexpected_outcomes: Annotated[Lines | None, "What came as a surprise."] = None,
    case_id: Annotated[Id | None, Field(description="The case that was followed, if any.")] = None,
) -> Completed:
    """Close a session and keep its trajectory. A successful solution is retained as a case."""
    with database().writing():
        if case_id:
            cases.report(case_id, worked=status == "success")
        session = recording.end(session_id)
        session.calls.sort(key=lambda call: call.started)
        kept = TRAJECTORIES.add(
            lambda id: Trajectory(
                **vars(session),
                id=id,
                status="failure" if status == "failed" else status,
                goals_achieved=goals_achieved or [],
                goals_failed=goals_failed or [],
                solution=solution.strip(),
                confidence=confidence,
                unexpected_outcomes=unexpected_outcomes or [],
                duration=max(time.time() - session.started, 0),
            )
        )
        if status == "success" and kept.solution and not case_id:
            found = cases.Solution(description=kept.solution, approach=" -> ".join(kept.route))
            case_id = cases.retain(kept.problem, kept.domain, found, "session")
            cases.report(case_id, worked=True)
    domain = [each for each in TRAJECTORIES.all() if _is(kept.domain, each.domain)]
    return Completed(
        trajectory_id=kept.id,
        session_id=kept.session_id,
        success_score=kept.success_score,
        quality_score=kept.quality_score,
        patterns_found=len(advice.patterns(domain)),
        case_id=case_id,
    )


class Advised(BaseModel):
    recommendations: list[Recommendation]
    similar_cases: int = Field(description="How many past sessions are similar.")
    learned_patterns: list[Pattern]
    count: int


@tool("get-recommendations", read_only=True, example={"description": "The glaze cracks"})
def get_recommendations(
    description: Annotated[Text, "The problem."],
    goals: Annotated[Lines | None, "What would count as success."] = None,
    domain: Annotated[Label, "The field, such as `databases`."] = "",
    context: Annotated[Background, "Background that bears on it."] = "",
    complexity: Annotated[Probability | None, Field(description="Not used.")] = None,
    limit: Annotated[Limit, "How many to give at most."] = 5,
) -> Advised:
    """Say what worked and what failed in past sessions on similar problems, if there were any."""
    problem = Problem(description=description, context=context, goals=goals or [])
    similar = trajectories.like(problem, domain)
    found = advice.recommendations(similar)[:limit]
    return Advised(
        recommendations=found,
        similar_cases=len(similar),
        learned_patterns=advice.patterns(similar)[:limit],
        count=len(found),
    )


class Listed(BaseModel):
    id: str
    session_id: str
    problem: str
    domain: str
    strategy: str | None = Field(description="The thinking mode that was used most.")
    tools_used: list[str]
    success_score: float
    duration: float = Field(description="In seconds.")
    tags: list[str]


class Trajectories(BaseModel):
    trajectories: list[Listed]
    count: int


@tool("search-trajectories", read_only=True, related=["analyze-trajectory"], example={})
def search_trajectories(
    domain: Annotated[Label, "Only those of this field."] = "",
    tags: Annotated[list[Label] | None, Field(max_length=100, description="Any of them.")] = None,
    min_success: Annotated[Probability, "The lowest success score."] = 0,
    problem_type: Annotated[Label, "Only those with this label."] = "",
    limit: Annotated[Limit, "How many to give at most."] = 10,
) -> Trajectories:
    """List completed sessions, the newest first. Domain, mode and status count as tags."""
    found = [
        Listed(
            **each.model_dump(include={"id", "session_id", "domain", "duration"}),
            problem=each.problem.description,
            strategy=each.strategy,
            tools_used=[*dict.fromkeys(call.tool for call in each.calls)],
            success_score=each.success_score,
            tags=_tags(each),
        )
        for each in reversed(TRAJECTORIES.all())
        if each.success_score >= min_success
        and (not domain or _is(domain, each.domain))
        and (not problem_type or _is(problem_type, each.problem_type))
        and (not tags or any(_is(wanted, tag) for wanted in tags for tag in _tags(each)))
    ][:limit]
    return Trajectories(trajectories=found, count=len(found))


@tool("analyze-trajectory", read_only=True, related=["search-trajectories"])
def analyze_trajectory(trajectory_id: Annotated[Id, "As search-trajectories lists it."]) -> Review:
    """Review a completed session: its calls, its goals, and how it compares with similar ones."""
    return review(TRAJECTORIES.get(trajectory_id))


def _tags(of: Trajectory) -> list[str]:
    return [*dict.fromkeys(filter(None, [*of.tags, of.domain, of.strategy, of.status]))]


def _is(wanted: str, given: str) -> bool:
    return wanted.strip().casefold() == given.strip().casefold()
