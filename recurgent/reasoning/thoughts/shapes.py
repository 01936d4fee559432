"""What the store holds."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ..fields import Id, Probability
from ..records import now

State = Literal["active", "suspended", "completed", "dead_end"]
Relation = Literal["complementary", "contradictory", "builds_upon", "alternative"]
Time = Annotated[str, Field(max_length=50)]


class Thought(BaseModel):
    id: Id
    content: str
    mode: Id
    branch_id: Id | None = None
    parent_id: Id | None = None
    type: str = ""
    confidence: Probability | None = None
    timestamp: Time = Field(default_factory=now)
    key_points: list[str] = []
    metadata: dict[str, Any] = {}
    is_rebellion: bool = False
    challenges_assumption: bool = False


class Insight(BaseModel):
    id: Id
    branch_id: Id | None = None
    type: str = "observation"
    content: str
    context: list[str] = []
    parent_insights: list[str] = []
    applicability_score: float | None = Field(
        default=None, description="The confidence of its thought."
    )
    supporting_evidence: dict[str, Any] = {}
    created_at: Time = Field(default_factory=now)


class CrossRef(BaseModel):
    id: Id
    from_branch: Id
    to_branch: Id
    type: Relation
    reason: str = ""
    strength: Probability = 0
    created_at: Time = Field(default_factory=now)


class Branch(BaseModel):
    id: Id
    parent_branch_id: Id | None = None
    state: State = "active"
    priority: float = Field(
        default=0,
        description="Confidence, plus a tenth of the insights and cross-reference strengths.",
    )
    confidence: float = Field(default=0, description="The mean over its thoughts that have one.")
    thought_count: int = 0
    insight_count: int = 0
    thoughts: list[Thought] = []
    insights: list[Insight] = []
    cross_refs: list[CrossRef] = []
    created_at: Time = Field(default_factory=now)
    updated_at: Time = Field(default_factory=now)
    last_accessed_at: Time = Field(default_factory=now)


class Checkpoint(BaseModel):
    id: Id
    name: str
    description: str = ""
    branch_id: Id
    #: An earlier checkpoint, all of which this one holds too. The lists have only what came since.
    extends: Id | None = None
    thought_ids: list[str] = []
    insight_ids: list[str] = []
    cross_ref_ids: list[str] = []
    created_at: Time = Field(default_factory=now)


class Validation(BaseModel):
    id: Id
    thought_id: Id
    is_valid: bool
    reason: str
    created_at: Time = Field(default_factory=now)
