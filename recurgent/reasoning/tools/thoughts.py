"""The `thoughts` group: recording thoughts, and finding them again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from ...search import QUERY_LIMIT, excerpt
from ...tools import ToolError, tool
from ...tools.errors import NoModel, as_tool_error
from ..fields import Id, KeyPoints, Limit, Probability, Success, Text, ThinkingMode
from ..records import database
from ..thoughts import branches, finding, store
from ..thoughts.store import Link, Thought
from ..thoughts.tables import INSIGHTS, VALIDATIONS

_PRECEDENTS = 3
_NO_MATCH = "No thought matches. This searches thoughts alone: for the notes, use search_notes."
_ANY_CASE = BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)
Mode = Annotated[ThinkingMode | None, _ANY_CASE]
Offset = Annotated[int, Field(ge=0, le=10**9)]
Query = Annotated[str, Field(pattern=r"\S", max_length=QUERY_LIMIT)]


class Similar(BaseModel):
    thought_id: str
    content: str
    mode: str
    confidence: float | None
    similarity: float
    metadata: dict[str, Any]


class Bridge(BaseModel):
    matches: list[Similar] = Field(description="By shared words, a heuristic. Excerpts.")


class Recorded(Success):
    thought_id: str
    mode: str
    mode_reason: str | None = None
    branch_id: str | None = None
    priority: float | None = None
    confidence: float
    insight_count: int = 0
    is_valid: bool | None = Field(default=None, description="Null unless validation was required.")
    context_bridge: Bridge | None = Field(default=None, description="Similar earlier thoughts.")
    solution: dict[str, Any] | None = Field(
        default=None, description="The answer and steps, if developed."
    )
    rubric: dict[str, Any] | None = Field(
        default=None, description="With no model: how to develop or validate it yourself."
    )


@tool(
    "think",
    safe=True,
    related=["history", "validate"],
    example={"content": "The kiln cools too fast", "confidence": 0.7},
)
def think(
    content: Annotated[Text, "The thought."],
    mode: Annotated[
        Literal[ThinkingMode, "auto"] | None, _ANY_CASE, "With `auto`, a model chooses."
    ] = "auto",
    type: Annotated[str, Field(max_length=100), "A label of your own."] = "",
    branch_id: Annotated[Id | None, Field(description="A new name begins a branch.")] = None,
    parent_id: Annotated[Id | None, "The thought that it follows."] = None,
    confidence: Annotated[Probability, "The chance that it is right."] = 0.8,
    key_points: Annotated[KeyPoints, "The main points, a phrase each."] = None,
    require_validation: Annotated[bool, Field(description="Also call `validate`.")] = False,
    challenge_assumptions: Annotated[bool, "Develop it by questioning them."] = False,
    force_rebellion: Annotated[bool, "The same, in divergent mode."] = False,
    cross_refs: Annotated[
        list[Link] | None, Field(max_length=20), "Links to other branches."
    ] = None,
    develop: Annotated[bool, Field(description="Have a model reason on from it.")] = False,
    use_programs: Annotated[bool, "False develops it in words alone, as for a review."] = True,
) -> Recorded:
    """Record a thought, and get similar earlier ones. It can also be developed or validated."""
    from ..modes.choice import choose

    chosen: str | None = mode
    reason = None
    if chosen in (None, "auto"):
        has_structure = bool(branch_id or cross_refs or key_points)
        chosen, reason = choose(
            content, force_rebellion=force_rebellion, has_structure=has_structure
        )
    precedents = finding.precedents(content, _PRECEDENTS)
    thought = store.record(
        content,
        str(chosen),
        confidence=confidence,
        branch_id=branch_id,
        parent_id=parent_id,
        type=type,
        key_points=key_points or (),
        cross_refs=cross_refs or (),
        is_rebellion=force_rebellion,
        challenges_assumption=challenge_assumptions,
    )
    reply = Recorded(
        thought_id=thought.id, mode=thought.mode, mode_reason=reason, confidence=confidence
    )
    if precedents:
        excerpts = [_similar(each, excerpt(each.thought.content, content)) for each in precedents]
        reply.context_bridge = Bridge(matches=excerpts)
    if develop:
        with _already_kept(reply, "developed"):
            reply.solution = _developed(thought, use_programs)
    if require_validation:
        from .critique import validate

        with _already_kept(reply, "validated"):
            reply.is_valid = validate(thought.id).is_valid
    if thought.branch_id:
        branch = branches.get(thought.branch_id)
        reply.branch_id, reply.priority = branch.id, branch.priority
        reply.insight_count = branch.insight_count
    return reply


@contextmanager
def _already_kept(reply: Recorded, undone: str) -> Iterator[None]:
    try:
        yield
    except NoModel as lack:
        reply.rubric = reply.rubric or lack.rubric
    except Exception as cause:
        error = as_tool_error(cause)
        told = ToolError(
            error.code,
            f"The thought is recorded as {reply.thought_id}, but was not {undone}: {error}",
            {"thought_id": reply.thought_id, "cause": error.details},
            error.recovery_suggestions,
        )
        told.error_type, told.retriable = error.error_type, error.retriable
        raise told from cause


def _developed(thought: Thought, use_programs: bool) -> dict[str, Any]:
    """The solution, whose steps are recorded beneath `thought`."""
    from ..modes.solving import develop

    solution = develop(
        thought.content,
        thought.mode,
        key_points=thought.key_points,
        challenge=thought.challenges_assumption or thought.is_rebellion,
        may_compute=use_programs,
    )
    ids: dict[int, str] = {}
    with database().writing():
        for step in solution.steps:
            parents = [ids[parent] for parent in step.parents if parent in ids]
            facts = step.model_dump(include={"answer", "score", "objection"}, exclude_none=True)
            ids[step.id] = store.record(
                step.thought,
                thought.mode,
                confidence=solution.confidence if step.score is None else step.score,
                parent_id=parents[0] if parents else thought.id,
                type=step.by,
                metadata=facts | {"parent_ids": parents, "trace_id": solution.trace_id},
                predicts=False,
            ).id
    steps = [step.model_dump(mode="json") | {"thought_id": ids[step.id]} for step in solution.steps]
    return solution.model_dump(mode="json") | {"steps": steps}


class Thoughts(BaseModel):
    thoughts: list[Thought]


@tool("history", read_only=True, related=["search", "branch-history"], example={"limit": 10})
def history(
    mode: Annotated[Mode, "Only thoughts of this mode."] = None,
    branch_id: Annotated[Id | None, "Only thoughts of this branch."] = None,
    limit: Annotated[Limit, "How many to give at most."] = 100,
    offset: Annotated[Offset, "How many to skip."] = 0,
) -> Thoughts:
    """List recorded thoughts, the newest first."""
    found = store.select(mode=mode, branch_id=branch_id, limit=limit, offset=offset)
    return Thoughts(thoughts=found)


class Matches(Thoughts):
    message: str | None = None


@tool("search", read_only=True, related=["search-similar-thoughts"], example={"query": "kiln"})
def search(
    query: Annotated[Query, "The words to look for."],
    mode: Annotated[Mode, "Only thoughts of this mode."] = None,
    limit: Annotated[Limit, "How many to give at most."] = 100,
    offset: Annotated[Offset, "How many to skip."] = 0,
) -> Matches:
    """Find recorded thoughts by their words, the best match first. For notes, use search_notes."""
    found = finding.search(query, mode, limit, offset)
    return Matches(thoughts=found, message=None if found else _NO_MATCH)


class Similars(BaseModel):
    results: list[Similar]
    count: int
    matched_by: Literal["meaning", "words"] = Field(
        description="Similarity is a cosine, or else the share of the query's words found."
    )
    message: str | None = None


@tool("search-similar-thoughts", read_only=True, related=["search"], example={"query": "cooling"})
def search_similar_thoughts(
    query: Annotated[Query, "The words to look for."],
    limit: Annotated[int, Field(ge=1, le=100), "How many to give at most."] = 5,
    min_similarity: Annotated[Probability, "Leave out what is less alike than this."] = 0.5,
) -> Similars:
    """Find recorded thoughts by meaning, or by words where there is no embedding model."""
    matches, matched_by = finding.similar(query, limit, min_similarity)
    results = [_similar(match, match.thought.content) for match in matches]
    message = None if results else _NO_MATCH
    return Similars(results=results, count=len(results), matched_by=matched_by, message=message)


def _similar(match: finding.Match, content: str) -> Similar:
    return Similar(
        thought_id=match.thought.id,
        content=content,
        mode=match.thought.mode,
        confidence=match.thought.confidence,
        similarity=round(match.similarity, 4),
        metadata=match.thought.metadata,
    )


class Metrics(BaseModel):
    total_thoughts: int
    total_branches: int
    total_insights: int
    total_validations: int
    thoughts_by_mode: dict[str, int]
    average_confidence: float = Field(description="0 if there are no thoughts.")
    records_by_kind: dict[str, int] = Field(description="Beliefs, decisions, graphs and so on.")


@tool("get-metrics", read_only=True, related=["get-calibration-report"], example={})
def get_metrics() -> Metrics:
    """Count what the reasoning store holds."""
    query = database().query
    modes = query("SELECT mode, count(*) FROM thoughts GROUP BY mode")
    [[average]] = query("SELECT ifnull(avg(confidence), 0) FROM thoughts")
    kinds = query("SELECT kind, count(*) FROM records GROUP BY kind")
    return Metrics(
        total_thoughts=sum(count for _, count in modes),
        total_branches=branches.count(),
        total_insights=INSIGHTS.count(),
        total_validations=VALIDATIONS.count(),
        thoughts_by_mode=dict(map(tuple, modes)),
        average_confidence=round(average, 6),
        records_by_kind=dict(map(tuple, kinds)),
    )
