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
    related=["complete-reasoning-session"],
    example={"session_id": "kiln", "description": "Why does the glaze crack?"},
)
def start_reasoning_session(
    session_id: Id,
    description: Text,
    goals: Lines | None = None,
    domain: Label = "",
    context: Background = "",
    complexity: Probability | None = None,
    tags: Annotated[list[Label] | None, Field(max_length=100)] = None,
    problem_type: Label = "",
    metadata: Annotated[dict[str, Any] | None, Field(max_length=100)] = None,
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


@tool("complete-reasoning-session", related=["start-reasoning-session", "analyze-trajectory"])
def complete_reasoning_session(
    session_id: Id,
    status: Literal["success", "partial", "failure", "failed"],
    goals_achieved: Lines | None = None,
    goals_failed: Lines | None = None,
    solution: Background = "",
    confidence: Probability | None = None,
    unexpected_outcomes: Lines | None = None,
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
    description: Text,
    goals: Lines | None = None,
    domain: Label = "",
    context: Background = "",
    complexity: Annotated[Probability | None, Field(description="Not used.")] = None,
    limit: Limit = 5,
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
    domain: Label = "",
    tags: Annotated[list[Label] | None, Field(max_length=100, description="Any of them.")] = None,
    min_success: Probability = 0,
    problem_type: Label = "",
    limit: Limit = 10,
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
def analyze_trajectory(trajectory_id: Id) -> Review:
    """Review a completed session: its calls, its goals, and how it compares with similar ones."""
    return review(TRAJECTORIES.get(trajectory_id))


def _tags(of: Trajectory) -> list[str]:
    return [*dict.fromkeys(filter(None, [*of.tags, of.domain, of.strategy, of.status]))]


def _is(wanted: str, given: str) -> bool:
    return wanted.strip().casefold() == given.strip().casefold()
